#include "volume/taps.h"

#include "base/error.h"

namespace voxmill {
namespace {

constexpr std::array<std::string_view, 3> names{"nearest", "linear", "cubic"};

/// The cubic is that of Keys, with a = -0.5.
double kernel(Interpolation method, double x) {
  if (method == Interpolation::linear) return 1 - x;
  return x <= 1 ? (1.5 * x - 2.5) * x * x + 1 : ((-0.5 * x + 2.5) * x - 4) * x + 2;
}

}  // namespace

std::string_view interpolation_name(Interpolation method) {
  return names.at(static_cast<std::size_t>(method));
}

Interpolation parse_interpolation(std::string_view name) {
  const auto* const found = std::ranges::find(names, name);
  if (found == names.end()) {
    fail(ErrorKind::invalid_argument, "'{}' is not a way to resample. Choose from {}.", name,
         fmt::join(names, ", "));
  }
  return static_cast<Interpolation>(found - names.begin());
}

Zoom::Zoom(Index n, Index m, Interpolation method, bool antialias)
    : n_(n),
      m_(m),
      method_(method),
      unit_(2 * (antialias ? std::max(n, m) : m)),
      radius_(method == Interpolation::cubic ? 2 * unit_ : unit_) {
  taps_.outputs = m;
  for (Index j = 0; j < m; ++j) taps_.width = std::max(taps_.width, reach(j).size());
  taps_.positions.resize(taps_.width * m);
  if (taps_.width > 1) taps_.weights.resize(taps_.width * m);
  for (Index j = 0; j < m; ++j) {
    if (taps_.width > 1) {
      add_taps(j);
    } else {
      taps_.positions[j] = static_cast<std::int32_t>(reach(j).begin);
    }
  }
  taps_.float_weights.assign(taps_.weights.begin(), taps_.weights.end());
}

Range Zoom::reach(Index j) const {
  const Index centre = (2 * j + 1) * n_;
  if (method_ == Interpolation::nearest) return {centre / (2 * m_), centre / (2 * m_) + 1};
  // Voxel i is at (2 i + 1) m.
  const Index low = centre - radius_ - m_;
  const Index high = centre + radius_ - m_;
  return {low < 0 ? 0 : low / (2 * m_) + 1, std::min(ceil_div(high, 2 * m_), n_)};
}

Index Zoom::input_extent(Index outputs) const {
  const Index span = method_ == Interpolation::nearest ? 2 * m_ : 2 * radius_;
  return std::min(n_, ceil_div((outputs - 1) * 2 * n_ + span, 2 * m_));
}

void Zoom::add_taps(Index j) {
  const Range range = reach(j);
  std::vector<std::pair<double, Index>> taps;
  double sum = 0;
  for (Index i = range.begin; i < range.end; ++i) {
    const Index distance = std::abs((2 * i + 1) * m_ - (2 * j + 1) * n_);
    const double weight =
        kernel(method_, static_cast<double>(distance) / static_cast<double>(unit_));
    if (weight != 0) taps.emplace_back(weight, i);
    sum += weight;
  }
  std::iter_swap(taps.begin(), std::ranges::max_element(taps));
  taps.resize(taps_.width, {0.0, taps[0].second});
  for (Index k = 0; k < taps_.width; ++k) {
    taps_.positions[k * m_ + j] = static_cast<std::int32_t>(taps[k].second);
    taps_.weights[k * m_ + j] = taps[k].first / sum;
  }
}

}  // namespace voxmill

#include "ops/resample/taps.h"

#include "base/error.h"

namespace voxmill {
namespace {

constexpr std::array<std::string_view, 3> names{"nearest", "linear", "cubic"};

/// Tables that are kept are not counted in the memory budget, so they stay within 1 MiB.
constexpr Index most_kept_taps = Index{1} << 16;
constexpr Index taps_at_once = Index{1} << 12;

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
  if (taps_.width * m <= most_kept_taps) taps_ = taps_of({0, m});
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

Index Zoom::outputs_at_once() const {
  return std::max<Index>(1, taps_at_once / taps_.width);
}

Index Zoom::bytes_at_once() const {
  constexpr Index tap_bytes = 16;  // A tap takes this in a table, and in one output's list.
  return has_table() ? 0 : (outputs_at_once() + 1) * taps_.width * tap_bytes;
}

Taps Zoom::taps_of(Range outputs) const {
  const Index count = outputs.size();
  Taps table{.outputs = count, .width = taps_.width};
  table.positions.resize(table.width * count);
  if (table.width == 1) {
    for (Index j = 0; j < count; ++j)
      table.positions[j] = static_cast<std::int32_t>(reach(outputs.begin + j).begin);
    return table;
  }
  table.weights.resize(table.width * count);
  std::vector<std::pair<double, Index>> taps;
  taps.reserve(table.width);
  for (Index j = outputs.begin; j < outputs.end; ++j) {
    const Range range = reach(j);
    double sum = 0;
    taps.clear();
    for (Index i = range.begin; i < range.end; ++i) {
      const Index distance = std::abs((2 * i + 1) * m_ - (2 * j + 1) * n_);
      const double weight =
          kernel(method_, static_cast<double>(distance) / static_cast<double>(unit_));
      if (weight != 0) taps.emplace_back(weight, i);
      sum += weight;
    }
    std::iter_swap(taps.begin(), std::ranges::max_element(taps));
    taps.resize(table.width, {0.0, taps[0].second});
    for (Index k = 0, at = j - outputs.begin; k < table.width; ++k, at += count) {
      table.positions[at] = static_cast<std::int32_t>(taps[k].second);
      table.weights[at] = taps[k].first / sum;
    }
  }
  table.float_weights.assign(table.weights.begin(), table.weights.end());
  return table;
}

}  // namespace voxmill

#include "tasks/tomography/stripes/dead_pixels.h"

#include <bit>
#include <cmath>
#include <cstring>

namespace voxmill::tomography {
namespace {

/// Zero wraps round, so this is small only for numbers that are positive and finite.
std::uint32_t badness(float quotient) {
  return std::bit_cast<std::uint32_t>(quotient) - 1;
}
constexpr std::uint32_t least_badness = 0x7F7FFFFF;

class FillDeadPixels final : public Step {
 public:
  FillDeadPixels(const Info& input, std::optional<double> nan_value)
      : Step(input), nan_value_(nan_value) {}

  Range input_range(int axis, Range output) const override {
    return axis != axis_x ? output
                          : Range{std::max<Index>(output.begin - reach, 0),
                                  std::min(output.end + reach, info().shape[axis])};
  }

  Index input_extent(int axis, Index output) const override {
    return axis != axis_x ? output : std::min(output + 2 * reach, info().shape[axis]);
  }

  void apply(const View& in, const View& out, const Device& /*device*/,
             Scratch& /*scratch*/) const override {
    const auto [begin, end] = out.box.range(axis_x);
    const Index lead = begin - in.box.begin[axis_x];
    for_each_position(out.box.with(axis_x, {begin, begin + 1}), [&](const Shape& start) {
      const auto* const from = reinterpret_cast<const float*>(in.at(start));
      auto* const to = reinterpret_cast<float*>(out.at(start));
      const std::span row(from - lead, static_cast<std::size_t>(in.box.extent(axis_x)));
      std::uint32_t any_bad = 0;
      for (Index x = 0; x < end - begin; ++x)
        any_bad |= static_cast<std::uint32_t>(badness(from[x]) >= least_badness);
      // If the two are one memory, the pixels that were filled must not serve for the next ones.
      std::vector<std::pair<Index, float>> filled;
      for (Index x = 0; any_bad != 0 && x < end - begin; ++x) {
        if (badness(from[x]) >= least_badness) filled.emplace_back(x, filling(row, lead + x));
      }
      std::memmove(to, from, (end - begin) * sizeof(float));
      for (const auto& [x, value] : filled) to[x] = value;
    });
  }

 private:
  static constexpr Index reach = 16;

  float filling(std::span<const float> row, Index x) const {
    const auto distance_to_good = [&](Index step) -> Index {
      for (Index d = 1; d <= reach && x + d * step >= 0 && x + d * step < std::ssize(row); ++d) {
        if (badness(row[x + d * step]) < least_badness) return d;
      }
      return 0;
    };
    const Index left = distance_to_good(-1);
    const Index right = distance_to_good(1);
    if (left + right == 0)
      return nan_value_ && !std::isfinite(row[x]) ? static_cast<float>(*nan_value_) : row[x];
    if (left == 0 || right == 0) return row[x + right - left];
    return std::lerp(row[x - left], row[x + right],
                     static_cast<float>(left) / static_cast<float>(left + right));
  }

  std::optional<double> nan_value_;
};

}  // namespace

StepPtr make_dead_pixel_filling(const Info& input, std::optional<double> nan_value) {
  return std::make_shared<FillDeadPixels>(input, nan_value);
}

}  // namespace voxmill::tomography

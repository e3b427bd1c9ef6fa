#include "pyramid/levels.h"

#include "base/error.h"

namespace voxmill {

LevelRule::LevelRule(const Info& finest, const std::vector<Index>& factors,
                     std::optional<int> count)
    : count_(count) {
  if (count && *count < 1) {
    fail(ErrorKind::invalid_argument, "levels must be at least 1, as level 0 counts; not {}.",
         *count);
  }
  if (!factors.empty()) factors_ = finest.spread(factors, "factors", Index{1});
  if (finest.projections && factors.size() > 1 &&
      finest.spread(factors, "factors", Index{1})[axis_z] > 1) {
    fail(ErrorKind::mismatch,
         "a pyramid never reduces across projections, so the factor of z must be 1.");
  }
}

Shape LevelRule::factors_after(const Info& level) const {
  const auto scales = level.comparable_scales();
  const auto reduces = [&](int axis) {
    return level.shape[axis] > 1 && (axis != axis_z || !level.projections);
  };
  double smallest = std::numeric_limits<double>::infinity();
  for (const int axis : spatial_axes) {
    if (reduces(axis)) smallest = std::min(smallest, scales[axis]);
  }
  Shape factors = ones;
  for (const int axis : spatial_axes) {
    if (!reduces(axis)) continue;
    // The margin keeps sizes such as 0.45 and 0.3 on the side that their decimals put them.
    const bool small = scales[axis] <= 1.5 * smallest * (1 + 1e-9);
    factors[axis] = factors_.value_or(small ? Shape{2, 2, 2, 2, 2} : ones)[axis];
  }
  return factors;
}

bool LevelRule::wants_more(const Info& last, Index count) const {
  constexpr Index small_enough = 256;
  const Shape factors = factors_after(last);
  if (count_) return count < *count_ && factors != ones;
  return std::ranges::any_of(
      spatial_axes, [&](int axis) { return factors[axis] > 1 && last.shape[axis] > small_enough; });
}

void LevelRule::explain(Index count, const Context& context) const {
  if (count_ && count < *count_) {
    context.note(fmt::format("nothing is left to reduce after {}, so there are not {}.",
                             counted(count, "level"), *count_));
  }
}

Json pyramid_provenance() {
  return Json::Object{{"method", "voxmill"},
                      {"version", VOXMILL_VERSION},
                      {"description", "Each level is made from the one before, block by block."}};
}

}  // namespace voxmill

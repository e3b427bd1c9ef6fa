#include "tasks/tomography/settings.h"

#include "base/error.h"

namespace voxmill::tomography {
namespace {

/// The index of `name` among `names`, the first of which is the default.
std::size_t choose(std::string_view what, std::string_view name,
                   const std::vector<std::string_view>& names) {
  const auto found = name.empty() ? names.begin() : std::ranges::find(names, name);
  if (found == names.end())
    fail(ErrorKind::invalid_argument, "the {} must be one of {}; not '{}'.", what,
         fmt::join(names, ", "), name);
  return found - names.begin();
}

}  // namespace

Settings::Settings(const FlatFieldOptions& given) : options(given) {
  linear = choose("interpolation", given.interpolation, {"linear", "nearest"}) == 0;
  if (!given.current.empty())
    current = static_cast<CurrentRule>(
        choose("current", given.current, {current_rule_names.begin(), current_rule_names.end()}));
  if (choose("method for flats", given.flat_method, {"median", "mean"}) == 1)
    flat_method = FrameMethod::mean;
  if (choose("method for darks", given.dark_method, {"mean", "median"}) == 1)
    dark_method = FrameMethod::median;
  if (given.distortion || given.distortion_tile) {
    const std::int64_t side = given.distortion_tile.value_or(100);
    if (side < 32)
      fail(ErrorKind::invalid_argument,
           "the tile for distortion must be at least 32 pixels, not {}.", side);
    distortion_tile = side;
  }
  for (const auto& [value, what] :
       {std::pair(given.paganin, "the ratio delta / beta"), std::pair(given.energy, "the energy"),
        std::pair(given.distance, "the distance"),
        std::pair(std::optional(given.flat_factor), "the factor for the flats")}) {
    if (value && !(*value > 0 && std::isfinite(*value)))
      fail(ErrorKind::invalid_argument, "{} must be positive, not {}.", what, *value);
  }
  if (given.hot_pixels && !(*given.hot_pixels > 0)) {
    fail(ErrorKind::invalid_argument, "the threshold for hot pixels must be positive, not {}.",
         *given.hot_pixels);
  }
}

}  // namespace voxmill::tomography

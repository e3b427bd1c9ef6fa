#include "formats/measures.h"

#include "base/text.h"
#include "volume/units.h"

namespace voxmill {

void set_spacing(Dimension& dimension, double size, std::string_view unit) {
  if (!(size > 0) || !std::isfinite(size)) return;
  dimension.scale = seven_digits(size);
  dimension.unit = (dimension.letter == 't' ? time_unit(unit) : length_unit(unit)).value_or("");
}

void set_position(Dimension& dimension, std::optional<double> position, std::string_view unit) {
  const auto ratio = length_ratio(unit, dimension.unit);
  if (!position || !ratio || !dimension.scale) return;
  // Adding 0 turns -0 into 0.
  if (const double own = *position * *ratio; std::isfinite(own)) dimension.translation = own + 0.0;
}

std::optional<double> stated_wavelength(std::optional<double> length, std::string_view unit) {
  const double nanometers = length.value_or(0) * length_ratio(unit, "nm").value_or(0);
  if (!(nanometers > 0) || !std::isfinite(nanometers)) return std::nullopt;
  return seven_digits(nanometers);
}

}  // namespace voxmill

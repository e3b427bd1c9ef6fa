#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace voxmill {

/// OME-Zarr's name for a unit of length or time as people write it: "um", "µm", "microns".
std::optional<std::string> length_unit(std::string_view text);
std::optional<std::string> time_unit(std::string_view text);

/// What to multiply a length by to go from one of those units to another; nothing for other names.
std::optional<double> length_ratio(std::string_view from, std::string_view to);

/// The seconds in a unit of time, which is named as people write it.
std::optional<double> seconds_in(std::string_view unit);

/// OME-XML's symbol for one of those units; empty if it has none.
std::string_view unit_symbol(std::string_view name);

}  // namespace voxmill

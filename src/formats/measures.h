#pragma once

#include "formats/stored_image.h"

// Files state sizes, positions and wavelengths that are 0, negative or not numbers where they know
// none. These functions take only what makes sense.

namespace voxmill {

/// Gives a dimension its scale, if that is a positive number. The unit is named as people write it.
void set_spacing(Dimension& dimension, double size, std::string_view unit);

/// Puts the first voxel of a dimension at a position. It does nothing unless the dimension has a
/// scale in a unit of length.
void set_position(Dimension& dimension, std::optional<double> position, std::string_view unit);

/// Returns a wavelength in nanometers, if it is a positive length.
std::optional<double> stated_wavelength(std::optional<double> length, std::string_view unit = "nm");

}  // namespace voxmill

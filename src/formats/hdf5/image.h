#pragma once

#include "formats/stored_image.h"

namespace voxmill {

/// The dataset `inner`. If that is a group or empty: the frames of the scan there, or else its only
/// dataset of two or more dimensions.
StoredImage open_hdf5(const Path& file, const std::string& inner, Purpose purpose);

}  // namespace voxmill

#pragma once

#include "formats/stored_image.h"

namespace voxmill {

/// By its ending or its first bytes.
bool is_edf(const Path& path);

/// The frames of all the files, as one stack. With `stacked`, even a single frame has a z axis.
StoredImage open_edf(const std::vector<Path>& files, bool stacked, Purpose purpose);

}  // namespace voxmill

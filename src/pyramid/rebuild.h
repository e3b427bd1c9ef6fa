#pragma once

#include "base/file.h"
#include "engine/context.h"

namespace voxmill {

/// Adds or rebuilds the levels of an OME-Zarr image and of its labels, in place. The image is valid
/// at every moment: levels are made aside and swapped in whole, and the metadata changes last.
///
/// Of a collection it does every image that it can, and then throws if some could not be done.
Report rebuild_pyramid(const Path& path, const PyramidOptions& options, Context& context);

}  // namespace voxmill

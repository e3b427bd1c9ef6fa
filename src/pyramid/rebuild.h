#pragma once

#include "base/file.h"
#include "engine/context.h"

namespace voxmill {

/// Adds or rebuilds the levels of an OME-Zarr image in place. The image is valid at every moment:
/// levels are made aside and swapped in whole, and the metadata changes last.
Report rebuild_pyramid(const Path& path, const PyramidOptions& options, Context& context);

}  // namespace voxmill

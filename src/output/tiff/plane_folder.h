#pragma once

#include "output/target.h"

// An output such as OUT/slice_{z:04}.tif is the folder OUT, which appears whole like any other.

namespace voxmill {

/// Returns the target for a TIFF's path whose name has fields, or nothing if it has none.
std::optional<Target> plane_folder_target(const Path& path);

/// Throws unless what is at the target's path may make way for the planes. An empty folder may, and
/// with `overwrite` so may one that holds only planes which voxmill wrote under such names.
void check_plane_folder(const Target& target, bool overwrite);

}  // namespace voxmill

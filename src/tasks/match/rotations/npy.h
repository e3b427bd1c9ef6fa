#pragma once

#include "base/file.h"
#include "voxmill/rotations.h"

namespace voxmill::matching {

/// Writes NumPy's format, as N x 3 x 3 float64. `read_rotations` reads it.
void write_rotations(const Path& path, const std::vector<Rotation>& rotations);

}  // namespace voxmill::matching

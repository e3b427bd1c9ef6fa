#pragma once

#include "match/quaternion.h"

namespace voxmill {

/// Few points such that every orientation is within the arc `reach` of one. The first is the
/// identity.
Quaternions cover_all_orientations(double reach);

}  // namespace voxmill

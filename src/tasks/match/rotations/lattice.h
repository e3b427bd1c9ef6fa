#pragma once

#include "tasks/match/rotations/quaternion.h"

namespace voxmill::matching {

/// Returns few points such that every orientation is within the arc `reach` of one. The first is
/// the identity.
Quaternions cover_all_orientations(double reach, int threads);

/// Does what `rotation_set` does, on this many threads.
std::vector<Rotation> make_rotation_set(double angular_step, const RotationOptions& options,
                                        int threads);

}  // namespace voxmill::matching

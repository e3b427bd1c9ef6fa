#pragma once

#include "tasks/tomography/parts/stack.h"
#include "voxmill/scan.h"

// These functions put the user's angles and currents in place of the file's, and check them.

namespace voxmill::tomography {

/// Puts the angles and currents that `options` give into the stack's record.
void override_series(Stack& stack, const ScanOptions& options);

/// Returns the angles of the projections `frames` in degrees, or none if they are not known. Throws
/// for doubtful angles, unless they are `trusted`. Adds its warnings to `notes`.
std::vector<double> checked_angles(const Stack& stack, const std::vector<Index>& frames,
                                   bool trusted, std::vector<Remark>& notes);

}  // namespace voxmill::tomography

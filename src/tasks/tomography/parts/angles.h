#pragma once

#include "tasks/tomography/parts/stack.h"
#include "voxmill/scan.h"

// The angles and currents of a scan: the user's in place of the file's, and whether they can be
// true.

namespace voxmill::tomography {

/// Puts those that `options` give into the stack's record.
void override_series(Stack& stack, const ScanOptions& options);

/// Of the projections `frames`, in degrees; empty if they are not known. Throws for angles that
/// are in doubt, unless they are `trusted`. Adds to `notes`.
std::vector<double> checked_angles(const Stack& stack, const std::vector<Index>& frames,
                                   bool trusted, std::vector<Remark>& notes);

}  // namespace voxmill::tomography

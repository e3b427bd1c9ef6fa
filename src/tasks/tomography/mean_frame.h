#pragma once

#include "tasks/tomography/references.h"

namespace voxmill::tomography {

/// Over z, of the finite values of a float32 stack. Where that is not positive it is 1.
Plane measure_mean_frame(const Chain& frames, std::string_view name, const RunOptions& run);

}  // namespace voxmill::tomography

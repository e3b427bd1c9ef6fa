#pragma once

#include "tasks/tomography/references.h"

namespace voxmill::tomography {

/// Averages the finite values of a float32 stack along z. A mean that is not positive becomes 1.
Plane measure_mean_frame(const Chain& frames, std::string_view name, const RunOptions& run);

}  // namespace voxmill::tomography

#pragma once

#include "volume/step.h"

namespace voxmill::tomography {

/// Fills the float32 quotients that are not finite or not positive, from the good ones on both
/// sides in their row. Those that are too far from any stay, but `nan_value` replaces the first
/// kind.
StepPtr make_dead_pixel_filling(const Info& input, std::optional<double> nan_value);

}  // namespace voxmill::tomography

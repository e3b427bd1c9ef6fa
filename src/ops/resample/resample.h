#pragma once

#include "ops/resample/taps.h"
#include "recipe/parameter.h"
#include "volume/step.h"

namespace voxmill {

Parameters parameters_of(ResampleOptions& options);

StepPtr make_resample(const Info& input, const Shape& shape, Interpolation method, bool antialias);

/// Resamples for a pyramid: the kernel is not widened, and the arithmetic is float64.
StepPtr make_zoom(const Info& input, const Shape& shape, Interpolation method);

}  // namespace voxmill

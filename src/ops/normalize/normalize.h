#pragma once

#include "ops/normalize/curve.h"
#include "recipe/parameter.h"
#include "volume/step.h"

namespace voxmill {

Parameters parameters_of(NormalizeOptions& options);

StepPtr make_normalize(const Info& input, const Normalization& normalization);

}  // namespace voxmill

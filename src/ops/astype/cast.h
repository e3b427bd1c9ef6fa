#pragma once

#include "volume/step.h"

namespace voxmill {

StepPtr make_cast(const Info& input, DType dtype);

}  // namespace voxmill

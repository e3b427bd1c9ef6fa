#pragma once

#include "volume/step.h"

namespace voxmill {

/// The cast that a user asks for. As it is computed, it throws for a label that the new type cannot
/// hold, and for a finite value that would become infinite. Its errors name the file `name`.
StepPtr make_checked_cast(const Info& input, DType dtype, std::string name);

bool is_checked_cast(const Step& step);

/// If `step` is such a cast, the same for voxels that turn out to be labels. Otherwise `step`.
StepPtr checking_labels(const StepPtr& step);

}  // namespace voxmill

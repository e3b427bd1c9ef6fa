#pragma once

#include "volume/step.h"

namespace voxmill {

/// The cast that a user asks for. As it is computed, it throws for a label that the new type cannot
/// hold, and for a finite value that would become infinite. Its errors name the file `name`.
StepPtr make_checked_cast(const Info& input, DType dtype, std::string name);

bool is_checked_cast(const Step& step);

/// If `step` is such a cast, returns one that checks its voxels as labels. Otherwise returns
/// `step`.
StepPtr checking_labels(const StepPtr& step);

}  // namespace voxmill

#pragma once

#include "base/file.h"
#include "engine/context.h"
#include "tasks/validate/remarks.h"

namespace voxmill::validation {

/// Measures the quantiles that the image in `folder` stores, and remarks on one that is wrong.
void check_stored_quantiles(const Path& folder, const Remarks& remarks, Context& context);

}  // namespace voxmill::validation

#pragma once

#include "base/file.h"
#include "engine/context.h"
#include "tasks/validate/findings.h"

namespace voxmill::validation {

/// Measures the quantiles that the image in `folder` stores, and reports one that is wrong.
void check_stored_quantiles(const Path& folder, const Findings& findings, Context& context);

}  // namespace voxmill::validation

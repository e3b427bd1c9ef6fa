#pragma once

#include "base/json/json.h"
#include "tasks/validate/remarks.h"

namespace voxmill::validation {

/// Checks a group's attributes against OME-Zarr 0.4 or 0.5. `format` is that of Zarr, or 0 if it is
/// not known. Returns whether they hold anything of OME-Zarr's.
bool check_attributes(const Json& attributes, int format, const Remarks& remarks);

}  // namespace voxmill::validation

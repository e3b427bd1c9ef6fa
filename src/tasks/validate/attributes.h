#pragma once

#include "base/json/json.h"
#include "tasks/validate/findings.h"

namespace voxmill::validation {

/// Checks a group's attributes against OME-Zarr 0.4 or 0.5. `format` is the version of Zarr, or 0
/// if that is not known. Returns whether the attributes hold any OME-Zarr metadata.
bool check_attributes(const Json& attributes, int format, const Findings& findings);

}  // namespace voxmill::validation

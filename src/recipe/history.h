#pragma once

#include "base/json/json.h"

namespace voxmill {

/// Whether a recipe, or metadata that holds recipes, takes the logarithm of the voxels. That is an
/// option of a correction or a step, perhaps in the history of an earlier input.
bool mentions_logarithm(const Json& history);

}  // namespace voxmill

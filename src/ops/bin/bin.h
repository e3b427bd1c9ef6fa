#pragma once

#include "volume/step.h"

namespace voxmill {

StepPtr make_bin(const Info& input, const Shape& factors, BlockMethod method);

/// The method that a user names, or `usual`. Throws if it does not suit the voxels.
BlockMethod choose_method(const Info& info, std::string_view name, BlockMethod usual);

}  // namespace voxmill

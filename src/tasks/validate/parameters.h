#pragma once

#include "recipe/parameter.h"
#include "voxmill/inspect.h"

namespace voxmill {

inline Parameters parameters_of(ValidateOptions& options) {
  return grouped({{"Options",
                   {{"deep", &options.deep, "",
                     "Decode every chunk, and compare each level with the one before"}}}});
}

}  // namespace voxmill

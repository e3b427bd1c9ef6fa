#pragma once

#include "recipe/option_tables.h"
#include "voxmill/inspect.h"

namespace voxmill {

Parameters parameters_of(PreviewOptions& options);

}  // namespace voxmill

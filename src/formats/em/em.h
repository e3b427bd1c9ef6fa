#pragma once

#include "formats/format.h"

namespace voxmill {

/// The EM format of the TOM toolbox, which Dynamo, PyTom and STOPGAP use too.
extern const Format em_format;

}  // namespace voxmill

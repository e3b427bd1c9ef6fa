#pragma once

#include "formats/format.h"

namespace voxmill {

/// The ESRF Data Format. The frames of all files of a series make one stack.
extern const Format edf_format;

}  // namespace voxmill

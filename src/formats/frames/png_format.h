#pragma once

#include "formats/format.h"

namespace voxmill {

/// A PNG file, or a folder or pattern of them.
extern const Format png_format;

}  // namespace voxmill

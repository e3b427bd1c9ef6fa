#pragma once

#include "formats/format.h"

namespace voxmill {

/// A FITS file, or a folder or pattern of them. Each image of a file, in its primary unit or in an
/// extension, is an image here. The rows are in the order of the file, as astropy gives them.
extern const Format fits_format;

}  // namespace voxmill

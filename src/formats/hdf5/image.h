#pragma once

#include "formats/format.h"

namespace voxmill {

/// HDF5 and NeXus. A group, or the file alone, stands for the frames of the scan in it, or else for
/// its only dataset of two or more dimensions.
extern const Format hdf5_format;

}  // namespace voxmill

#pragma once

#include "device/accelerator.h"
#include "voxmill/volume.h"

namespace voxmill {

/// The caller's array as a view. `axes` says which of the five each of the array's is.
Resident view_of(const ArrayView& array, const std::vector<int>& axes);

}  // namespace voxmill

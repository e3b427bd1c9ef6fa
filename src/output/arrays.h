#pragma once

#include "device/accelerator.h"
#include "voxmill/volume.h"

namespace voxmill {

/// Makes a view of the caller's array. `axes` says which of t, c, z, y, x each of its axes is.
Resident view_of(const ArrayView& array, const std::vector<int>& axes);

}  // namespace voxmill

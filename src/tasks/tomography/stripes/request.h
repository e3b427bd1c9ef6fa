#pragma once

#include "voxmill/volume.h"

namespace voxmill::tomography {

/// Removes stripes in place, from float32 sinograms in the host's memory. Their axes are rows,
/// angles and columns, of which the last must be contiguous.
void remove_stripes_from(const ArrayView& sinograms, const RunOptions& run);

}  // namespace voxmill::tomography

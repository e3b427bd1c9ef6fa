#pragma once

#include "voxmill/volume.h"

namespace voxmill::tomography {

/// Removes stripes in place, from float32 sinograms in the host's memory. Their axes are rows,
/// angles and columns, of which the last must be contiguous. The list of angles may be empty.
void remove_stripes_from(const ArrayView& sinograms, const std::vector<double>& angles,
                         std::optional<double> centre, const RunOptions& run);

}  // namespace voxmill::tomography

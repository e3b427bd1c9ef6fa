#pragma once

#include "tasks/tomography/reconstruction/parameters.h"
#include "tasks/tomography/write_corrected.h"

namespace voxmill::tomography {

/// Reconstructs the scan `conversion.input`, keeps `slices` of it, applies the conversion's steps,
/// and writes its output. All that can be refused without reading a frame is refused first.
WrittenScan write_slices(const ReconstructionRequest& request, const std::optional<Slice>& slices,
                         Conversion conversion, const RunOptions& run);

}  // namespace voxmill::tomography

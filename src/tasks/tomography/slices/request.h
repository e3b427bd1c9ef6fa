#pragma once

#include <optional>

#include "voxmill/volume.h"

namespace voxmill::tomography {

/// How to reconstruct a volume of sinograms, whose z, y and x are rows, angles and columns.
struct SliceRequest {
  std::vector<double> angles;  ///< In degrees.
  double centre = 0;
  std::string filter = "ramp";
  std::optional<bool> half_acquisition;  ///< If it is not set, the angles and the centre tell.
};

/// Throws for all that is wrong with the request apart from its centre.
void check_sinograms(const Volume& sinograms, const SliceRequest& request);

/// The voxels along a side of a slice. Throws if the request does not suit the sinograms.
std::int64_t requested_slice_size(const Volume& sinograms, const SliceRequest& request);

/// Fills `out`, which is float32 on the host, with a slice for each row.
void reconstruct_sinograms(const Volume& sinograms, const SliceRequest& request,
                           const ArrayView& out, const RunOptions& run);

}  // namespace voxmill::tomography

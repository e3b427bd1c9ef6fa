#pragma once

#include "tasks/tomography/reconstruction/parameters.h"

namespace voxmill::tomography {

/// The slices of a scan as a lazy volume. This reads the flats and darks, and what the request
/// leaves to be found it finds and puts into the volume's recipe.
///
/// `begun` is the fingerprint of the volume that an unfinished output holds. If that is this one,
/// its centre is not found again.
Volume reconstruct_scan(const std::filesystem::path& path, ReconstructionRequest request,
                        const RunOptions& run, const Json& begun = {});

/// The projections from which `reconstruct_scan` would make its slices.
Volume line_integrals_of(const std::filesystem::path& path, ReconstructionRequest request,
                         const RunOptions& run);

/// A reconstruction for dry runs. Reading its volume throws.
struct SlicesOutline {
  Volume volume;
  Scan scan;
};

/// Refuses all that can be refused without reading a frame. Without a centre, the slices have the
/// size that one in the middle gives.
SlicesOutline outline_slices(const std::filesystem::path& path, ReconstructionRequest request);

}  // namespace voxmill::tomography

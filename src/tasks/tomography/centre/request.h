#pragma once

#include "tasks/tomography/slices/request.h"
#include "voxmill/scan.h"

namespace voxmill::tomography {

/// Finds the centre of sinograms along rows, angles and columns. Only the request's angles count.
Centre find_requested_centre(const Volume& sinograms, const SliceRequest& request,
                             const RunOptions& run);

}  // namespace voxmill::tomography

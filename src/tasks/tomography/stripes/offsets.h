#pragma once

#include "tasks/tomography/stripes/medians.h"

namespace voxmill::tomography::stripes {

/// The constant that a stripe adds to each column. `sectors` are the means of a sinogram over equal
/// parts of the scan.
Profile find_offsets(const std::vector<Profile>& sectors);

}  // namespace voxmill::tomography::stripes

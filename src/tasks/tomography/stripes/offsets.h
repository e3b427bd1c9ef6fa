#pragma once

#include <optional>

#include "tasks/tomography/stripes/medians.h"

namespace voxmill::tomography::stripes {

/// The constant that a stripe adds to each column. `sectors` are the means of a sinogram over equal
/// parts of the scan. What covers the `centre` is the sample's, unless it is wide and flat.
Profile find_offsets(const std::vector<Profile>& sectors, std::optional<double> centre);

}  // namespace voxmill::tomography::stripes

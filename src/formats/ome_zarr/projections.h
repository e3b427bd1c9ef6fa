#pragma once

#include "volume/info.h"

// The attribute `projections` marks a Zarr image as the projections of a scan, and holds their
// angles.

namespace voxmill {

/// Returns the angles in degrees, or an empty list if they are not known. It returns nothing if the
/// image holds no projections.
std::optional<std::vector<double>> read_angles(const Json& attributes);

/// Does nothing unless the planes are projections.
void write_angles(Json& attributes, const Info& info);

}  // namespace voxmill

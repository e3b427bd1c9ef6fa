#pragma once

#include "volume/info.h"

// The attribute `projections`, which marks a Zarr image as a scan's and holds its angles.

namespace voxmill {

/// In degrees, and empty if they are not known. Nothing for any other image.
std::optional<std::vector<double>> read_angles(const Json& attributes);

/// Does nothing unless the planes are projections.
void write_angles(Json& attributes, const Info& info);

}  // namespace voxmill

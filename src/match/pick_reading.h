#pragma once

#include "base/file.h"
#include "volume/info.h"

namespace voxmill {

/// The positions in a STAR, Dynamo or TSV file of picks, as z, y, x in the voxels of `tomogram`. Of
/// a file that has several tomograms, those of the one called `name`.
std::vector<std::array<double, 3>> read_pick_positions(const Path& path, const Info& tomogram,
                                                       std::string_view name);

}  // namespace voxmill

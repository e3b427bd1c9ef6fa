#pragma once

#include "formats/ome_zarr/multiscale.h"

namespace voxmill {

/// Whether a level can be sound although it has no chunk. That is so if the finer levels hold only
/// specks, which downsampling can lose. Otherwise its chunks are missing, as after a broken upload.
/// It reads a bounded sample of those levels, and returns false if that shows no voxel.
bool finer_levels_hold_only_specks(const StorePtr& image, const std::vector<Dataset>& levels,
                                   std::size_t level);

}  // namespace voxmill

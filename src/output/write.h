#pragma once

#include "engine/context.h"
#include "output/target.h"
#include "volume/state.h"

namespace voxmill {

/// Writes an output that is not OME-Zarr. Only one file of OME-TIFF takes several images.
Report write_file(const std::vector<Volume::State>& images, const Target& target,
                  const WriteOptions& options, Context& context);

}  // namespace voxmill

#pragma once

#include "engine/context.h"
#include "formats/ome_zarr/image.h"
#include "tasks/validate/remarks.h"

namespace voxmill::validation {

/// Decodes every chunk of an image whose arrays agree with its metadata, and compares each level
/// with the one before.
void check_voxels(const ImageGroup& image, const Remarks& remarks, Context& context);

}  // namespace voxmill::validation

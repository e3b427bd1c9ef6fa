#pragma once

#include "engine/context.h"
#include "formats/ome_zarr/image.h"
#include "tasks/validate/findings.h"

namespace voxmill::validation {

/// Decodes every chunk of an image whose arrays agree with its metadata, and compares each level
/// with the one before.
void check_voxels(const ImageGroup& image, const Findings& findings, Context& context);

}  // namespace voxmill::validation

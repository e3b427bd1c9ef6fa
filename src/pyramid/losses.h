#pragma once

#include "pyramid/publish.h"

// These checks keep new levels from destroying data.

namespace voxmill {

/// Throws if the level to start from has no chunks but a coarser one has, as in an image that was
/// downloaded only in part.
void refuse_empty_base(const RevisedImage& revised);

/// Throws if a level that is to be replaced or dropped holds a file that is no chunk or metadata.
void refuse_foreign_files(const RevisedImage& revised);

}  // namespace voxmill

#pragma once

#include "pyramid/publish.h"

// What new levels must not destroy.

namespace voxmill {

/// Throws if the level to start from has no chunks but a coarser one has, as in an image that was
/// downloaded only in part.
void refuse_empty_base(const RevisedImage& revised);

/// Throws if a level that is to be replaced or dropped holds someone's file.
void refuse_foreign_files(const RevisedImage& revised);

}  // namespace voxmill

#pragma once

#include "formats/format.h"

// What readers share to choose one of a file's images, and one of its levels.

namespace voxmill {

/// Returns the `chosen` one of `count` images. Without a choice it returns the first, which lists
/// the others.
StoredImage choose_image(Index count, std::optional<Index> chosen,
                         std::function<StoredImage(Index)> open);

/// Throws unless the level is one of `count`.
void require_level(int level, Index count);

}  // namespace voxmill

#pragma once

#include "base/file.h"

// These checks keep a write away from the user's other files.

namespace voxmill {

bool is_link(const Path& path);

/// Throws if `place`, which is to be replaced, is one of the inputs or holds one. It also throws if
/// a link near the top of an input's folder leads into `place`.
void spare_inputs(const Path& place, const std::vector<Path>& inputs);

/// Throws if `path`, which comes from a store's metadata, leaves `folder` through a link.
void require_within(const Path& path, const Path& folder);

}  // namespace voxmill

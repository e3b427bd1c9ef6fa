#pragma once

#include "statistics/gathering.h"

// Keeps what an image's attributes say of its voxels true: the quantiles, and the display windows.

namespace voxmill {

/// Whether the display windows in `omero` were measured along with these quantiles.
bool windows_go_with(const Json& omero, const Quantiles& quantiles);

/// Stores the quantiles of the image in `folder` anew, at the usual places and those of `old`, and
/// replaces the windows that no longer fit. It reads level 0 for what `gathered` does not tell.
void renew_quantiles(const Path& folder, const Quantiles& old, const Gathering* gathered,
                     RunOptions run);

/// Renews the stale quantiles of an image, or of a collection's images, once levels are rebuilt.
void renew_stale_quantiles(const Path& path, const PyramidOptions& options, const RunOptions& run);

}  // namespace voxmill

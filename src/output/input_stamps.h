#pragma once

#include "volume/state.h"
#include "formats/ome_zarr/collection.h"

// What tells a later run whether its input is still the same. No stamp reads a voxel.

namespace voxmill {

/// The member of a volume's fingerprint that speaks of its files. `for_jobs` is as there.
std::pair<std::string, Json> stamp_files(const Origin& origin, bool for_jobs);

/// Whether that misses the chunks, as for a URL.
bool hides_chunks(const Origin& origin);
/// Of all the chunks that the volume needs.
std::string stamp_chunks(const Chain& volume);

/// Changes with the images that a collection has, but not with their voxels.
std::string stamp_members(const Collection& collection);

/// Calls `reading`, which converts one image of a collection, and returns a stamp of what it read.
Json stamp_image(const Volume::State& image, const std::function<void()>& reading);
/// Whether an image that has just been opened is as it was then.
bool is_unchanged(const Volume& image, const Json& stamp);

}  // namespace voxmill

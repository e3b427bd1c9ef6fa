#pragma once

#include "formats/ome_zarr/collection.h"
#include "volume/state.h"

// What tells a later run whether its input is still the same. No stamp reads a voxel.

namespace voxmill {

/// Changes with the recipe, the files and their geometry. Of voxels in memory it knows nothing.
/// With `for_jobs` it leaves out the chunks of a Zarr input, which each job stamps for itself.
Json fingerprint(const Volume::State& volume, bool for_jobs = false);

/// Changes with the images that a collection has, but not with their voxels.
std::string stamp_members(const Collection& collection);

/// Calls `reading`, which converts one image of a collection, and returns a stamp of what it read.
Json stamp_image(const Volume::State& image, const std::function<void()>& reading);
/// Whether an image that has just been opened is as it was then.
bool is_unchanged(const Volume& image, const Json& stamp);

}  // namespace voxmill

#pragma once

#include "formats/ome_zarr/collection.h"
#include "volume/state.h"

// A stamp tells a later run whether its input is still the same. No stamp reads a voxel.

namespace voxmill {

/// Returns a value that changes with the volume's recipe, its files and their geometry, but not
/// with voxels in memory. With `for_jobs` it leaves out the chunks of a Zarr input, which each job
/// stamps.
Json fingerprint(const Volume::State& volume, bool for_jobs = false);

/// Returns a digest that changes with the list of a collection's images, but not with their voxels.
std::string stamp_members(const Collection& collection);

/// Calls `reading`, which converts one image of a collection, and returns a stamp of what it read.
Json stamp_image(const Volume::State& image, const std::function<void()>& reading);
/// Whether an image that has just been opened still matches a stamp from stamp_image.
bool is_unchanged(const Volume& image, const Json& stamp);

}  // namespace voxmill

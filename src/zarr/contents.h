#pragma once

#include "zarr/node.h"

// These functions tell what the folders of arrays and groups hold, by the names of the files.

namespace voxmill::zarr {

/// Whether the array at `key` has any chunk or shard. The store must be able to list.
bool has_chunks(const Store& store, const std::string& key);

/// Finds a file at any depth in the array at `key` that is no chunk, no metadata and no temporary
/// file of those, and returns its key. The array's metadata may be damaged or absent. Links are not
/// followed, as removing one loses nothing. Files that `copied` has too do not count.
std::optional<std::string> find_foreign_file(const Store& store, const std::string& key,
                                             const Store* copied = nullptr);

/// Throws if the array at `key`, which is about to be replaced, holds a foreign file. In a group it
/// searches all arrays, and any file beside them counts as foreign.
void refuse_foreign_files(const Store& store, const std::string& key);

}  // namespace voxmill::zarr

#pragma once

#include "zarr/node.h"

// What the folders of arrays and groups hold, told by the names of the files.

namespace voxmill::zarr {

/// Whether the array at `key` has any chunk or shard. The store must be able to list.
bool has_chunks(const Store& store, const std::string& key);

/// The key of a file at any depth in the array at `key` that is no chunk, no metadata and no draft
/// of those. The array's metadata may be damaged or absent. Links are not followed, as removing one
/// loses nothing. Files that `copied` has too do not count.
std::optional<std::string> find_foreign_file(const Store& store, const std::string& key,
                                             const Store* copied = nullptr);

/// Throws if there is such a file, for an array that is about to be replaced. Of a group it
/// searches all arrays, and takes any file beside them for foreign.
void refuse_foreign_files(const Store& store, const std::string& key);

}  // namespace voxmill::zarr

#pragma once

#include "zarr/node.h"

// What replacing a Zarr output would lose of the user's own.

namespace voxmill {

/// Nothing if the metadata is damaged: such an image can be replaced, if its levels have the usual
/// names.
std::optional<zarr::Node> node_at(const Store& store, const std::string& key);

/// Whether it has only what the keys of chunks and the usual paths of levels are made of.
bool is_numbered(std::string_view name);

/// Something below `key` that is no level of an image, and that `copied` does not have.
std::optional<std::string> find_stranger(const Store& store, const std::string& key,
                                         const Store* copied);

}  // namespace voxmill

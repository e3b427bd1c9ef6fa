#pragma once

#include "zarr/node.h"

namespace voxmill::zarr {

/// Copies the file or folder at `key`, byte for byte, and calls `tick` now and then. Readers see
/// only nodes of their hierarchy's Zarr `format`, so nodes of the other one get metadata of this
/// format beside their own. Returns the key of the first array that this format cannot describe as
/// it is stored.
std::optional<std::string> copy_member(const Store& from, const Store& to, const std::string& key,
                                       int format, const std::function<void()>& tick);

}  // namespace voxmill::zarr

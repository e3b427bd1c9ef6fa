#pragma once

#include "zarr/node.h"

namespace voxmill::zarr {

/// Copies the file or folder at `key`, byte for byte. Readers see only nodes of their hierarchy's
/// `format`, so those of the other one get its metadata beside their own. Returns false, and adds
/// none, if that format cannot describe some array as it is stored.
bool copy_member(const Store& from, const Store& to, const std::string& key, int format,
                 const std::function<void()>& tick);

}  // namespace voxmill::zarr

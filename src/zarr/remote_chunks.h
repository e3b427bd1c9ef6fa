#pragma once

#include "zarr/array.h"

namespace voxmill::zarr {

/// Prepares an input on a server, where a chunk that is sought under the wrong key would pass for
/// one that holds the fill value. If no separator is stated and the server lists nothing, both are
/// tried. Unless the array `may_be_empty`, reading all of it and finding no chunk is an error.
/// `is_rightly_empty` is called only in that case, and averts the error by returning true.
Array watch_remote_chunks(Array array, bool may_be_empty,
                          std::function<bool()> is_rightly_empty = {});

}  // namespace voxmill::zarr

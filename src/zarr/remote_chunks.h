#pragma once

#include "zarr/array.h"

namespace voxmill::zarr {

/// Readies an input on a server, where a chunk that is looked for in the wrong place would pass for
/// one that holds the fill value. If no separator is stated and the server lists nothing, both are
/// tried. Unless it `may_be_empty`, reading all of an array that has no chunk at all is an error.
/// `is_rightly_empty` is asked only then, and can avert it.
Array watch_remote_chunks(Array array, bool may_be_empty,
                          std::function<bool()> is_rightly_empty = {});

}  // namespace voxmill::zarr

#pragma once

#include "zarr/node.h"

// A foreign file is one that voxmill did not write, and that replacing an output would destroy.

namespace voxmill {

/// Returns the key of a file or folder below `key` that belongs to no level of an image. Members
/// that the store `copied` has too do not count, as the new output gets them again. It may be null.
/// An image with damaged metadata can still be replaced, if its levels have the usual names.
/// With `is_plate` the new output is a plate, so the rows of an old one are not foreign.
std::optional<std::string> find_foreign_member(const Store& store, const std::string& key,
                                               const Store* copied, bool is_plate = false);

}  // namespace voxmill

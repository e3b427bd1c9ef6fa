#pragma once

#include <functional>

#include "volume/source.h"

// Frames that are all zeros. HDF5 keeps no record of what was left unwritten in a contiguous
// dataset or within a chunk, and gives zeros for it.

namespace voxmill::tomography {

/// Whether plane `z` is all zeros. It is read up to the first band that is not.
bool is_blank(const Source& source, Index z);

/// The same frames, but reading any part of one that is all zeros throws. A part that is not all
/// zeros settles it, so an ordinary frame costs a look at one pixel.
///
/// `numbers` has the number of each plane, or -1 for one that is never read. `complain` makes the
/// message from the numbers of the blank frame and its blank neighbours.
SourcePtr refusing_blanks(SourcePtr frames, std::vector<Index> numbers,
                          std::function<std::string(const std::vector<Index>&)> complain);

}  // namespace voxmill::tomography

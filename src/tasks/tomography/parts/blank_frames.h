#pragma once

#include <functional>

#include "volume/source.h"
#include "voxmill/remark.h"

// These functions find frames that are all zeros. HDF5 keeps no record of what was left unwritten
// in a contiguous dataset or within a chunk, and gives zeros for it.

namespace voxmill::tomography {

/// Whether plane `z` is all zeros. It is read up to the first band that is not.
bool is_blank(const Source& source, Index z);

/// Words the refusal of the frames with these numbers: a blank one, and its blank neighbours.
using BlankRefusal = std::function<Remark(const std::vector<Index>&)>;

/// Returns the same frames, but reading any part of one that is all zeros throws. One pixel other
/// than zero clears a frame, so the check costs almost nothing.
///
/// `numbers` has the number of each plane, or -1 for one that is never read.
SourcePtr refusing_blanks(SourcePtr frames, std::vector<Index> numbers, BlankRefusal refusal);

}  // namespace voxmill::tomography

#pragma once

#include "volume/chain.h"

// A beam that flickers scales each projection by its own factor, which the flats cannot know. A
// region that the sample never enters shows that factor.

namespace voxmill::tomography {

/// Turns ranges of the detector's pixels into a box of its frames after `crop` and binning by
/// `factors`. Returns nothing if there are no ranges, and throws if none of their pixels is left.
std::optional<Box> locate_air(const Info& detector, const std::map<char, Slice>& air,
                              const std::map<char, Slice>& crop = {}, const Shape& factors = ones);

/// Divides each float32 frame by the mean of its finite values in the rows and columns of `air`.
/// This reads those of the frames `measured` now, and no other frame may be read from the result.
Chain normalised_to_air(const Chain& frames, const Box& air, Range measured, std::string_view name,
                        const RunOptions& run);

}  // namespace voxmill::tomography

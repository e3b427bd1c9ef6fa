#pragma once

#include "volume/state.h"

namespace voxmill {

/// Describes the ranges of `box` that are not all of `shape` as a crop is written: "c=1,z=1:5".
/// `letters` name the last of the five axes.
std::string describe_ranges(const Box& box, const Shape& shape, std::string_view letters);

/// Returns the same volume with zeros in the gaps of its source. If the volume needs any of those,
/// `warnings` gets a remark that lists them.
Chain with_gaps_filled(const Chain& volume, std::vector<Remark>& warnings);

Volume with_gaps_filled(const Volume& volume, std::vector<Remark>& warnings);

}  // namespace voxmill

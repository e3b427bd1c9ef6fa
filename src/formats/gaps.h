#pragma once

#include "volume/state.h"

namespace voxmill {

/// "c=1,z=1:5", as --crop has it: the ranges of `box` that are not all of `shape`. `letters` name
/// the last of the five axes.
std::string describe_ranges(const Box& box, const Shape& shape, std::string_view letters);

/// The same volume with zeros in the gaps of its source. If it needs any of those, `warnings` gets
/// a line that says which.
Chain with_gaps_filled(const Chain& volume, std::vector<Remark>& warnings);

Volume with_gaps_filled(const Volume& volume, std::vector<Remark>& warnings);

}  // namespace voxmill

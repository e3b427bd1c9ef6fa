#pragma once

#include "formats/nexus/nexus.h"

// What a Data Exchange file says of its scan beside `theta`. The names are those of the format's
// description (dxfile), and those that areaDetector writes for tomoscan.

namespace voxmill {

/// For each of `count` projections, from the start and the step of the rotation; or none.
/// `exchange` is the path of the group that holds the frames.
FrameValues read_exchange_rotation(const std::vector<Member>& members, const std::string& exchange,
                                   Index count);

/// Adds flats, darks, exposure times and the pixel size to a scan that has its angles.
void read_exchange_parts(const std::vector<Member>& members, const std::string& exchange,
                         FoundScan& scan);

}  // namespace voxmill

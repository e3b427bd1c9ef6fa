#pragma once

#include "formats/nexus/nexus.h"

// These functions read what a Data Exchange file says of its scan beside `theta`. They know the
// names of the format's description (dxfile), and those that areaDetector writes for tomoscan.

namespace voxmill {

/// Computes the angles of `count` projections from the start and the step of the rotation, if the
/// file has those. `exchange` is the path of the group that holds the frames.
FrameValues read_exchange_rotation(const std::vector<Member>& members, const std::string& exchange,
                                   Index count);

/// Adds flats, darks, exposure times and the pixel size to a scan that has its angles.
void read_exchange_parts(const std::vector<Member>& members, const std::string& exchange,
                         FoundScan& scan);

}  // namespace voxmill

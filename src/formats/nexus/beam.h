#pragma once

#include "formats/hdf5/members.h"
#include "formats/scan_record.h"

namespace voxmill {

/// Reads the energy of the beam and the distance over which it propagates, from NeXus or Data
/// Exchange. `entry` is the path of the group that holds the whole scan, and `detector` that of the
/// group with its frames. A value that cannot be read, or whose unit is not clear, stays unknown.
void read_beam(const std::vector<Member>& members, const std::string& entry,
               const std::string& detector, ScanRecord& record);

}  // namespace voxmill

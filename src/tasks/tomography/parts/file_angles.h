#pragma once

#include "base/file.h"

namespace voxmill::tomography {

/// Files are stacked in the order of their names, which is not that of acquisition if the names
/// begin with the angle. Returns what speaks against `angles`, one for each file, being in the
/// order of the names, worded to follow "the angles of NAME". The text is empty if nothing does.
std::string find_order_conflict(const std::vector<Path>& files, const std::vector<double>& angles);

}  // namespace voxmill::tomography

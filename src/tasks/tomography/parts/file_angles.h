#pragma once

#include "base/file.h"

namespace voxmill::tomography {

/// Files are stacked in the order of their names, which is not that of acquisition if the names
/// begin with the angle. Empty if `angles`, one for each file, can be in the order of the names.
/// Otherwise what speaks against that, as it follows "the angles of NAME".
std::string doubt_pairing(const std::vector<Path>& files, const std::vector<double>& angles);

}  // namespace voxmill::tomography

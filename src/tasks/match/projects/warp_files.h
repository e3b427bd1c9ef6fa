#pragma once

#include "tasks/match/filters/tilt_files.h"

// Warp keeps a tilt series in a .tomostar file, and all that it has fitted in an XML file. It
// projects a point to x cos(angle) - z sin(angle), so its angles are the negatives of our tilts.

namespace voxmill::matching {

TiltFile read_warp_xml(const Path& path, std::string_view text);

/// Reads the table that has the column wrpAngleTilt.
TiltFile read_tomostar(const Table& table);

}  // namespace voxmill::matching

#pragma once

#include "formats/scan_record.h"

namespace voxmill {

/// Stores one angle for each frame in the record. With `has_unit` they are degrees. Without it,
/// angles that cover half a turn or whole turns in radians are converted, with a warning. Angles
/// that are unlikely to be a scan's degrees go into `doubted_angles`.
void take_angles(ScanRecord& record, FrameValues angles, bool has_unit);

}  // namespace voxmill

#pragma once

#include "formats/scan_record.h"

namespace voxmill {

/// Makes `angles`, which has one for each frame, the record's. They are degrees if `has_unit`.
/// Otherwise those that cover half a turn or whole turns in radians are converted, with a note.
/// Angles that are unlikely to be degrees of a scan become its `doubted_angles`.
void take_angles(ScanRecord& record, FrameValues angles, bool has_unit);

}  // namespace voxmill

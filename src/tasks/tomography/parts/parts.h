#pragma once

#include "base/file.h"
#include "formats/scan_record.h"
#include "tasks/tomography/correction.h"

namespace voxmill::tomography {

/// A scan as its file and the user's options describe it.
struct Parts {
  Chain projections;  ///< Whole frames, with their angles.
  std::vector<Moment> moments;
  std::vector<Run> flats;
  std::vector<Run> darks;
  CurrentRule current = CurrentRule::off;
  std::vector<Path> files;
  std::vector<Remark> notes;
  std::string angles_origin;  ///< For people, like the next.
  std::string currents_origin;
  std::string flips;  ///< Those that are applied; see describe_flips.
};

/// Checks all that can be checked without reading a frame. Errors name the file.
Parts find_parts(const Path& path, const ScanOptions& options, const Settings& settings);

/// What `voxmill info` adds for a scan.
std::string describe_as_text(const ScanRecord& record);
Json describe_as_json(const ScanRecord& record);
/// What a correction uses.
std::string describe_as_text(const Parts& parts);
/// "left-right", "up-down", both, or empty.
std::string describe_flips(const ScanRecord& record);

}  // namespace voxmill::tomography

#pragma once

#include "base/file.h"
#include "formats/scan_record.h"
#include "tasks/tomography/correction.h"

namespace voxmill::tomography {

/// A scan as its file and the user's options describe it.
struct ScanParts {
  Chain projections;  ///< Whole frames, with their angles.
  std::vector<Moment> moments;
  std::vector<Run> flats;
  std::vector<Run> darks;
  CurrentRule current = CurrentRule::off;
  std::vector<Path> files;
  std::vector<Remark> notes;
  /// Where the angles and the currents come from, as `describe_as_text` shows it.
  std::string angles_origin;
  std::string currents_origin;
  std::string flips;  ///< The flips that are applied, as `describe_flips` words them.
  /// The beam's energy in keV, and the distance from sample to detector in millimeters. They are
  /// those of the options, or else those of the file.
  std::optional<double> energy;
  std::optional<double> distance;
};

/// Finds the parts, and checks all that can be checked without reading a frame. Errors name the
/// file.
ScanParts find_parts(const Path& path, const ScanOptions& options, const Settings& settings);

/// These describe what a scan's file says, for the description of an input.
std::string describe_as_text(const ScanRecord& record);
Json describe_as_json(const ScanRecord& record);
/// Describes the flats, darks, currents, angles and flips that a correction uses.
std::string describe_as_text(const ScanParts& parts);
/// Returns "left-right", "up-down", both, or an empty text.
std::string describe_flips(const ScanRecord& record);

}  // namespace voxmill::tomography

#include "formats/nexus/scan_angles.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/remark.h"

namespace voxmill {
namespace {

/// Whether `count` angles cover half a turn or whole turns, with or without the last step.
bool spans_turns_in_radians(double span, std::size_t count) {
  for (const double covered : {span, span + span / static_cast<double>(count - 1)}) {
    for (const double half_turns : {1, 2, 4, 6}) {
      if (std::abs(covered / (half_turns * std::numbers::pi) - 1) < 1e-3) return true;
    }
  }
  return false;
}

}  // namespace

void take_angles(ScanRecord& record, FrameValues angles, bool has_unit) {
  record.doubted_angles = {};
  record.angle_doubt.clear();
  record.degrees_per_unit = 1;
  std::vector<double> known;
  for (std::size_t i = 0; i < angles.values.size(); ++i) {
    if (record.kinds[i] == FrameKind::projection && std::isfinite(angles.values[i]))
      known.push_back(angles.values[i]);
  }
  record.angles = std::move(angles);
  if (known.size() < 2) return;
  const auto [low, high] = std::ranges::minmax(known);
  const double span = high - low;
  const bool are_radians = spans_turns_in_radians(span, known.size());
  if (are_radians && !has_unit) {
    record.degrees_per_unit = 180 / std::numbers::pi;
    for (double& angle : record.angles.values) angle *= record.degrees_per_unit;
    record.angle_notes.push_back(make_warning(
        "angles_from_radians",
        "the angles of {} have no unit and span {:.4g}, so they are converted from radians.",
        record.angles.origin, span));
  } else if (are_radians) {
    record.angle_doubt = fmt::format("are given as degrees, but span {:.4g}, as radians do", span);
  } else if (span < 1e-3) {  // An encoder at rest jitters by less.
    record.angle_doubt = fmt::format("are all {:.4g}, as when they were never written", low);
  } else if (!has_unit && span > 1 && span < 2.1 * std::numbers::pi) {
    record.angle_doubt =
        fmt::format("have no unit and span only {:.4g}, so they may be radians", span);
  }
  if (!record.angle_doubt.empty()) std::swap(record.angles, record.doubted_angles);
}

}  // namespace voxmill

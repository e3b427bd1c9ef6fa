#pragma once

#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "base/box.h"

namespace voxmill {

enum class FrameKind : std::uint8_t { projection, flat, dark, invalid, alignment };

/// Keeps every `step`th element of a range.
template <class T>
void keep_slice(std::vector<T>& all, Range range, Index step) {
  std::vector<T> kept;
  for (Index i = range.begin; i < std::min(range.end, std::ssize(all)); i += step)
    kept.push_back(all[i]);
  all = std::move(kept);
}

/// One value for each frame. The list is empty if the values are not known.
struct FrameValues {
  std::vector<double> values;
  std::string origin;  ///< Where the values are from, as messages show it.
};

/// Flats or darks that are stored apart from the projections.
struct FramesApart {
  std::string path;  ///< The path of their dataset within the file, if there is one.
  /// Each frame's position among the projections, if the file states it.
  std::vector<Index> positions;
  std::optional<double> value;  ///< The value of every pixel, for a scan that took no such frames.
  std::string value_origin;
  std::optional<double> exposure;
};

/// What a beamline's file says of the frames of its detector.
struct ScanRecord {
  std::string layout;  ///< The name that users see: "NXtomo", "NeXus" or "Data Exchange".
  std::vector<FrameKind> kinds;
  FrameValues angles;     ///< The unit is degrees.
  FrameValues currents;   ///< The unit is milliamperes, if the file states one.
  FrameValues exposures;  ///< The unit is seconds, if the file states one.
  /// Angles that are unlikely to be true are kept here, and not in `angles`.
  FrameValues doubted_angles;
  std::string angle_doubt;      ///< The reason, worded to follow "the angles of NAME".
  double degrees_per_unit = 1;  ///< The factor for those angles of the file that state no unit.
  FramesApart flats;
  FramesApart darks;
  std::optional<double> energy;    ///< The energy of the beam, in keV.
  std::optional<double> distance;  ///< From the sample to the detector, in millimeters.
  /// Whether the file calls the stored frames mirrored. A correction turns them back.
  bool flipped_left_right = false;
  bool flipped_up_down = false;
  /// These warnings matter only if the angles or the currents are used.
  std::vector<Remark> angle_notes;
  std::vector<Remark> current_notes;

  const FrameValues& stated_angles() const { return angle_doubt.empty() ? angles : doubted_angles; }
  const FramesApart& apart(FrameKind kind) const { return kind == FrameKind::flat ? flats : darks; }

  /// Turns one value for each projection into one for each frame. Other frames get NaN.
  std::vector<double> spread(const std::vector<double>& values) const {
    std::vector<double> all(kinds.size(), std::numeric_limits<double>::quiet_NaN());
    for (std::size_t i = 0, next = 0; i < kinds.size(); ++i) {
      if (kinds[i] == FrameKind::projection) all[i] = values.at(next++);
    }
    return all;
  }

  /// Keeps every `step`th frame of a range.
  void keep(Range range, Index step) {
    keep_slice(kinds, range, step);
    for (FrameValues* series : {&angles, &doubted_angles, &currents, &exposures})
      keep_slice(series->values, range, step);
    for (FramesApart* frames : {&flats, &darks}) {
      for (Index& position : frames->positions) position = (position - range.begin) / step;
    }
  }

  /// Returns the runs of consecutive frames of one kind.
  std::vector<Range> runs(FrameKind kind) const {
    std::vector<Range> found;
    for (Index i = 0; i < std::ssize(kinds); ++i) {
      if (kinds[i] != kind) continue;
      if (found.empty() || found.back().end < i) found.push_back({i, i});
      ++found.back().end;
    }
    return found;
  }
};

}  // namespace voxmill

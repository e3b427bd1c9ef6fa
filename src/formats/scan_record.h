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

/// A value for each frame, or none.
struct FrameValues {
  std::vector<double> values;
  std::string origin;  ///< For people: where they are from.
};

/// Flats or darks that are not among the frames of the projections.
struct FramesApart {
  std::string path;              ///< Of their dataset, within the file; or empty.
  std::vector<Index> positions;  ///< Of each frame among the projections, if the file says.
  std::optional<double> value;   ///< Of every pixel, for a scan that took no such frames.
  std::string value_origin;
  std::optional<double> exposure;
};

/// What a beamline's file says of the frames of its detector.
struct ScanRecord {
  std::string layout;  ///< For people: "NXtomo", "NeXus", "Data Exchange".
  std::vector<FrameKind> kinds;
  FrameValues angles;     ///< Degrees.
  FrameValues currents;   ///< Milliamperes, if the file has a unit.
  FrameValues exposures;  ///< Seconds, likewise.
  /// In place of `angles`, if they are unlikely to be true.
  FrameValues doubted_angles;
  std::string angle_doubt;      ///< Why, as it follows "the angles of NAME".
  double degrees_per_unit = 1;  ///< Of the file's angles that state no unit.
  FramesApart flats;
  FramesApart darks;
  /// Whether the file calls the stored frames mirrored. A correction turns them back.
  bool flipped_left_right = false;
  bool flipped_up_down = false;
  /// Doubts about the angles, and about the currents, which matter only if those are used.
  std::vector<Remark> angle_notes;
  std::vector<Remark> current_notes;

  const FrameValues& stated_angles() const { return angle_doubt.empty() ? angles : doubted_angles; }
  const FramesApart& apart(FrameKind kind) const { return kind == FrameKind::flat ? flats : darks; }

  /// From a value for each projection to one for each frame.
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

  /// The runs of consecutive frames of one kind.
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

#pragma once

#include <limits>
#include <string>
#include <vector>

#include "base/box.h"

namespace voxmill {

enum class FrameKind : std::uint8_t { projection, flat, dark, invalid, alignment };

/// A value for each frame, or none.
struct FrameValues {
  std::vector<double> values;
  std::string origin;  ///< For people: where they are from.
};

/// What a beamline's file says of the frames of its detector.
struct ScanRecord {
  std::string layout;  ///< For people: "NXtomo", "NeXus", "Data Exchange".
  std::vector<FrameKind> kinds;
  FrameValues angles;     ///< Degrees.
  FrameValues currents;   ///< Milliamperes, if the file has a unit.
  FrameValues exposures;  ///< Seconds, likewise.
  /// Within the file, where they are not among the frames.
  std::string flats;
  std::string darks;
  /// Whether the file calls the stored frames mirrored. Nothing turns them back.
  bool flipped_left_right = false;
  bool flipped_up_down = false;
  /// Doubts about the angles, and about the currents, which matter only if those are used.
  std::vector<std::string> angle_notes;
  std::vector<std::string> current_notes;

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
    const auto pick = [&](auto& all) {
      std::decay_t<decltype(all)> kept;
      for (Index i = range.begin; i < std::min(range.end, std::ssize(all)); i += step)
        kept.push_back(all[i]);
      all = std::move(kept);
    };
    pick(kinds);
    for (FrameValues* series : {&angles, &currents, &exposures}) pick(series->values);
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

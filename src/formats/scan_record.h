#pragma once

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
  /// Doubts about the angles, and about the currents, which matter only if those are used.
  std::vector<std::string> angle_notes;
  std::vector<std::string> current_notes;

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

#pragma once

#include <span>
#include <vector>

#include "base/box.h"

// A projection is the mirror image, about the axis, of the one half a turn away. A *seam* is a pair
// of opposite directions with projections near both. A half turn has one, where its end meets its
// start, and a whole turn has them everywhere. All that is known of the centre is measured there.

namespace voxmill::tomography::centring {

/// The most projections that a search looks at.
inline constexpr Index most_frames = 32;

/// The projections around the seams. Each seam has `per_side` of them for one side and then as many
/// for the other, and those nearest to the seam come first.
struct Seams {
  std::vector<Index> frames;
  Index per_side = 0;
};

/// Chooses among finite angles in degrees.
Seams choose_seams(std::span<const double> angles);

/// Some rows of the projections around the seams, as line integrals.
struct SeamRows {
  std::vector<double> angles;  ///< In radians, in the order of `Seams::frames`.
  Index per_side = 0;
  Index rows = 0;
  Index columns = 0;
  std::vector<float> values;

  Index frames() const { return std::ssize(angles); }
  float* line(Index row, Index frame) { return &values[(row * frames() + frame) * columns]; }
  const float* line(Index row, Index frame) const {
    return &values[(row * frames() + frame) * columns];
  }
};

/// Replaces values that are not finite, spikes and strong narrow stripes. Each is its own mirror
/// image, and would pass for an axis.
void remove_blemishes(SeamRows& seams);

}  // namespace voxmill::tomography::centring

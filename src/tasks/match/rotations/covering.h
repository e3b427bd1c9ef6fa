#pragma once

#include <functional>

#include "tasks/match/rotations/quaternion.h"

// Proves that points cover a region of orientations, and adds points where they do not. Lengths are
// arcs between quaternions.

namespace voxmill::matching {

struct Region {
  /// The region lies among the quaternions (1, x, y, z) with x, y, z from 0 to this. 0: anywhere.
  double corner = 0;
  /// False only if the ball of this centre and radius holds no part of the region.
  std::function<bool(const Quaternion&, double)> meets;
  /// All the points that one stands for, itself first. Some may be the same.
  std::function<Quaternions(const Quaternion&)> images;
  /// Where a point would rather be, if it still covers its hole there.
  std::function<Quaternion(const Quaternion&)> prefer;
};

/// The points to add, so that with their images and those of `points` all of the region is within
/// `reach` of one. Nothing if that takes more than `most`.
std::optional<Quaternions> fill_holes(const Region& region, const Quaternions& points, double reach,
                                      std::size_t most);

}  // namespace voxmill::matching

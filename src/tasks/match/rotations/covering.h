#pragma once

#include <functional>

#include "tasks/match/rotations/quaternion.h"

// This proves that points cover a region of orientations, and adds points where they do not.
// Lengths are arcs between quaternions.

namespace voxmill::matching {

struct Region {
  /// The region lies among the quaternions (1, x, y, z) with x, y, z from 0 to this. With 0 it may
  /// lie anywhere.
  double corner = 0;
  /// It returns false only if the ball of this centre and radius holds no part of the region.
  std::function<bool(const Quaternion&, double)> meets;
  /// It returns the symmetric images of a point, the point itself first. Some may be the same.
  std::function<Quaternions(const Quaternion&)> images;
  /// It returns a better place for a new point, which is taken if the point still covers its hole
  /// there.
  std::function<Quaternion(const Quaternion&)> prefer;
};

/// Returns the points to add so that, with their images and those of `points`, all of the region is
/// within `reach` of one. Returns nothing if that takes more than `most`.
std::optional<Quaternions> fill_holes(const Region& region, const Quaternions& points, double reach,
                                      std::size_t most);

}  // namespace voxmill::matching

#pragma once

#include "tasks/match/patch.h"
#include "voxmill/templates.h"

namespace voxmill::matching {

/// Makes a soft mask around a centred density whose greatest value is 1. Lengths are voxels.
class MaskMaker {
 public:
  static void check(const TemplateOptions& options);
  MaskMaker(const Patch& density, const TemplateOptions& options);

  /// The distance from the centre to the farthest voxel that is not 0.
  double reach() const;
  Patch make(Index side) const;

 private:
  using Offset = std::array<double, 3>;  ///< z, y, x.

  /// How far a place lies outside the part where the mask is 1. Inside, this is not positive.
  double distance_outside(const Offset& at, double limit) const;
  /// The value of `measure` that nearly all voxels of the density stay below.
  template <class Measure>
  double extent(const Measure& measure) const;
  Patch squared_distances(const Shape& shape) const;

  std::string shape_;
  double edge_;
  std::vector<Offset> body_;  ///< The voxels above the threshold.
  std::vector<double> size_;
};

}  // namespace voxmill::matching

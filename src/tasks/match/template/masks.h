#pragma once

#include "tasks/match/patch.h"
#include "voxmill/templates.h"

namespace voxmill::matching {

/// A soft mask round a centred density whose greatest value is 1. Lengths are voxels.
class MaskMaker {
 public:
  static void check(const TemplateOptions& options);
  MaskMaker(const Patch& density, const TemplateOptions& options);

  /// From the centre to the farthest voxel that is not 0.
  double reach() const;
  Patch make(Index side) const;

 private:
  using Offset = std::array<double, 3>;  ///< z, y, x.

  /// How far a place is outside the solid; not positive within.
  double beyond(const Offset& at, double limit) const;
  /// What nearly all of the density stays within, by some measure.
  template <class Measure>
  double extent(const Measure& measure) const;
  Patch distances(const Shape& shape) const;

  std::string shape_;
  double edge_;
  std::vector<Offset> body_;  ///< The voxels above the threshold.
  std::vector<double> size_;
};

}  // namespace voxmill::matching

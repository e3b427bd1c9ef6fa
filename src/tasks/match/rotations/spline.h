#pragma once

#include "device/mirror.h"
#include "tasks/match/kernels/sampling.h"
#include "voxmill/rotations.h"

namespace voxmill::matching {

using Point = std::array<double, 3>;  ///< Its order is x, y, z.

/// The centre of a box, which is voxel floor(n / 2) along each axis.
Point box_centre(const Shape& shape);

/// The map from a voxel of the result to the place that it comes from.
AffineMap rigid_map(const Rotation& rotation, const Point& centre, const Point& translation = {});

/// The coefficients of a B-spline over a plane or a volume that is 0 outside.
class Spline {
 public:
  /// Without `interpolates` the coefficients will be the voxels themselves, which smooths them.
  /// `dtype` is float32 or float64.
  Spline(const Shape& shape, DType dtype, int order, bool interpolates);
  static Index bytes(const Shape& shape, DType dtype, int order, bool interpolates);

  /// The caller fills these, and then calls `prefilter`.
  View voxels() const { return all_.sub(Box::of(shape_)); }
  void prefilter(int threads);

  const View& coefficients() const { return all_; }
  void sample(const AffineMap& map, const View& to, const Device& device) const {
    sample_spline(device, mirror_.on(device, all_), order_, map, to, nullptr);
  }

 private:
  Shape shape_;
  int order_;
  bool interpolates_;
  Buffer memory_;
  View all_;
  Mirror mirror_;
};

}  // namespace voxmill::matching

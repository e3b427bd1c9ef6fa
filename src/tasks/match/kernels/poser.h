#pragma once

#include "base/fourier.h"
#include "tasks/match/kernels/correlator.h"

namespace voxmill::matching {

/// The kernels of one pose, as Scoring lists them: dense arrays of the layout's kernel shape.
using Kernels = std::array<std::vector<double>, 3>;

/// Makes the kernels that are correlated for a rotation, on the host. It is thread-safe.
class Poser {
 public:
  Poser(const Probe& probe, const TileLayout& layout);

  /// `kernels` must be empty, or from an earlier call. Returns what the template was divided by.
  double pose(const AffineMap& map, Kernels& kernels) const;
  /// Applies the probe's filter, if it has one, to float64 of the template's shape.
  void filter(const View& voxels) const;

 private:
  void turn(const AffineMap& map, const View& to, const View* needed) const;

  Probe probe_;
  TileLayout layout_;
  std::optional<Convolution<float>> quick_;
  std::optional<Convolution<double>> exact_;
};

}  // namespace voxmill::matching

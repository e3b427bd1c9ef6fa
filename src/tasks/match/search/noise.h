#pragma once

#include "tasks/match/volume_reader.h"

// Both are estimated from patches that are spread over the tomogram by its shape alone.

namespace voxmill::matching {

struct NoiseLevel {
  double median = 0;
  double deviation = 0;  ///< From the median of the distances to that.
};

NoiseLevel measure_noise(const VolumeReader& tomogram, Context& context);

/// The gain that makes the noise white.
class Whitening {
 public:
  static constexpr Index patch_side = 32;

  Whitening(const VolumeReader& tomogram, Context& context);

  /// By cycles per voxel. It is at most 1, and ends at the Nyquist frequency.
  double operator()(double frequency) const;

 private:
  std::vector<double> shells_;
};

}  // namespace voxmill::matching

#pragma once

#include <array>
#include <span>
#include <vector>

#include "base/box.h"

// A Gaussian model of how one band of spatial frequencies varies from projection to projection.
//
// Take the Fourier transform of each projection about the centre. Half a turn later, the sample's
// real part is the same and its imaginary part has the other sign. A stripe keeps both parts, and
// noise keeps neither. Between neighbouring angles the sample changes by how far its features move.
// So the real parts have one covariance and the imaginary parts another, for any list of angles.

namespace voxmill::tomography::centring {

/// A square matrix by rows, with a row and a column for each projection.
using FrameMatrix = std::vector<double>;

/// The natural logarithms of what a band is fitted with. Whole numbers are fine enough.
struct BandTraits {
  enum Part : std::uint8_t {
    speed,     ///< The squared speed of features, over that at the edge of the field.
    noise,     ///< Its power, over the sample's.
    stripes,   ///< Their power, over the sample's.
    mismatch,  ///< The share of the sample's power that its mirror image does not repeat.
  };
  std::array<int, 4> logs{-1, -4, -4, -4};
};

/// The angles between the projections, in the forms that the model needs.
struct FrameDistances {
  explicit FrameDistances(std::span<const double> radians);

  Index frames = 0;
  FrameMatrix direct;    ///< The squared chord between two directions.
  FrameMatrix mirrored;  ///< The same, with one of them turned by half a turn.
  FrameMatrix drift;     ///< The signed angle between them, times the side of the second.
};

/// The matrices that turn a band's spectra into evidence about the centre.
struct BandWeights {
  /// With z as the spectra at frequency k, moving the centre by t changes the log-likelihood as the
  /// real part of exp(2 i k t) z' `match` z / 4.
  FrameMatrix match;
  /// This is like `match`, but blind to features that all move the same way. Across the gap in a
  /// half turn, those would pass for a shift of the centre. It is not symmetric.
  FrameMatrix steady;
};

class BandModel {
 public:
  /// `scatter` sums the products between projections over `samples` frequencies and rows, for the
  /// real and the imaginary parts. `phase_speed` is the frequency times the radius of the field.
  BandModel(const FrameDistances& distances, double phase_speed,
            const std::array<FrameMatrix, 2>& scatter, Index samples);

  /// Improves the traits for as long as the log-likelihood rises, and returns that. Without
  /// `mirrors`, opposite projections are taken to have nothing in common but stripes.
  double fit(BandTraits& traits, bool mirrors);
  BandWeights weights(const BandTraits& traits);

 private:
  struct Fitness {
    double log_likelihood = 0;
    double power = 0;  ///< The sample's power that fits best.
  };

  /// Makes the upper half of the covariance of the real parts (0) or the imaginary parts (1).
  FrameMatrix covariance(const BandTraits& traits, int part);
  Fitness fitness(const BandTraits& traits);

  const FrameDistances& distances_;
  double phase_speed_;
  std::array<FrameMatrix, 2> roots_;  ///< The lower Cholesky factors of the scatter.
  Index samples_;
  /// The sample's correlations at the speed that was asked for last.
  int speed_ = 1000;
  FrameMatrix direct_;
  FrameMatrix mirrored_;
};

}  // namespace voxmill::tomography::centring

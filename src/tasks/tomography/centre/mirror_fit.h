#pragma once

#include <limits>

#include "tasks/tomography/centre/band_model.h"
#include "tasks/tomography/centre/seams.h"

namespace voxmill::tomography::centring {

/// What the seams say about a centre near one candidate.
struct MirrorFit {
  double centre = 0;
  /// The standard error in pixels. It is what the model expects, or more if the separate
  /// estimates of the frequencies or of the rows disagree.
  double error = std::numeric_limits<double>::infinity();
  /// The logarithm of how much likelier the projections are as mirror images than as unrelated.
  double evidence = 0;
  /// How many pixels the centre moves from the first row to the last, or 0 if that is not clear.
  double tilt = 0;
  std::vector<BandTraits> traits;  ///< The next round starts from these.
};

enum class FitGoal : std::uint8_t {
  approach,  ///< Move the centre to the best place within reach.
  finish,    ///< Take a last small step without bias, and measure the error and the tilt.
};

/// One round of maximum likelihood: fits a model to each band of frequencies, in the columns that
/// have a mirror image about `fit.centre`, and then moves that by at most `reach` pixels.
void improve_fit(const SeamRows& seams, MirrorFit& fit, double reach, FitGoal goal);

}  // namespace voxmill::tomography::centring

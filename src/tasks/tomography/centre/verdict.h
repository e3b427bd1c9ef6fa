#pragma once

#include <string>

#include "tasks/tomography/centre/mirror_fit.h"

namespace voxmill::tomography::centring {

/// The fewest columns in which a centre is sought.
inline constexpr Index least_columns = 12;

struct Verdict {
  MirrorFit fit;
  double confidence = 0;
  std::string doubt;  ///< The cause of a confidence below a half.
};

/// Fits each candidate, finishes the one with the most evidence, and says how far to trust it.
Verdict judge_seams(SeamRows seams);

}  // namespace voxmill::tomography::centring

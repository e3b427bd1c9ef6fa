#pragma once

#include "tasks/tomography/centre/seams.h"

namespace voxmill::tomography::centring {

/// A column about which the two sides of the seams look alike.
struct Candidate {
  double centre = 0;
  double reach = 0;  ///< How many pixels away the true centre may be, if this is the one.
  double score = 0;
};

/// Looks for mirror images across the whole detector, at several scales. Returns a few distinct
/// candidates, the best first.
std::vector<Candidate> find_candidates(const SeamRows& seams);

}  // namespace voxmill::tomography::centring

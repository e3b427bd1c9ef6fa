#pragma once

#include <map>

#include "tasks/match/refine/fitter.h"
#include "tasks/match/search/search.h"

// Which way a faint particle lies a binned search often gets wrong, so the poses of all voxels
// round a candidate are climbed at full resolution, and for a promising one all orientations too.
// The best peaks are then scored at the nearest rotations of the full set. Scores between those
// would be higher, in noise too, and the cut-off would not hold.

namespace voxmill::matching {

/// A peak of the binned search.
struct Candidate {
  Shape site{};  ///< In the full tomogram.
  double coarse_score = 0;
  Quaternion turn;
  bool is_asked_for = false;     ///< Whether it gets a score, however faint it is.
  std::vector<Placement> hints;  ///< The best poses of the coarse voxels round it.
};

struct Thresholds {
  double likely = 0;    ///< A coarse score that earns a look at all orientations,
  double solid = 0;     ///< and a thorough one;
  double hopeless = 0;  ///< a score below which no second trial is made,
  double certain = 0;   ///< and one that no wrong orientation is expected to reach.
};

struct VoxelScore {
  float score = 0;
  float rotation = 0;
};

/// By place in C order.
using VoxelScores = std::map<Index, VoxelScore>;

/// `fitter` is that of the inputs' particle. Their rotations are a set of this `step`, in degrees,
/// for the point group `symmetry`.
VoxelScores score_candidates(const std::vector<Candidate>& candidates, const Thresholds& thresholds,
                             const SearchInputs& inputs, const Fitter& fitter, double step,
                             std::string_view symmetry, Context& context);

}  // namespace voxmill::matching

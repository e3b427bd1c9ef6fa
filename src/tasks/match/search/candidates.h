#pragma once

#include <map>

#include "tasks/match/refine/fitter.h"
#include "tasks/match/search/search.h"

// A binned search often gets the orientation of a faint particle wrong. So the poses of all voxels
// around a candidate are optimised at full resolution, and for a promising candidate all
// orientations too. The best peaks are then scored at the nearest rotations of the full set. Scores
// between those rotations would be higher, in noise too, and the cut-off would not hold.

namespace voxmill::matching {

/// A peak of the binned search.
struct Candidate {
  Shape site{};  ///< Its voxel in the full tomogram.
  double coarse_score = 0;
  Quaternion turn;
  bool is_requested = false;     ///< Whether it gets a score, however faint it is.
  std::vector<Placement> hints;  ///< The best poses of the coarse voxels round it.
};

/// The scores that decide how much work a candidate gets.
struct Thresholds {
  double likely = 0;   ///< From this coarse score on, all orientations are tried.
  double solid = 0;    ///< From this coarse score on, they are tried thoroughly.
  double too_low = 0;  ///< Below this exact score, no second rotation is tried.
  double certain = 0;  ///< No wrong orientation is expected to reach this exact score.
};

struct VoxelScore {
  float score = 0;
  float rotation = 0;
};

/// The scores of some voxels, by their offset in C order.
using VoxelScores = std::map<Index, VoxelScore>;

/// Scores the voxels around the candidates at full resolution. `fitter` is that of the inputs'
/// particle. Their rotations are a set of this `step`, in degrees, for the point group `symmetry`.
VoxelScores score_candidates(const std::vector<Candidate>& candidates, const Thresholds& thresholds,
                             const SearchInputs& inputs, const Fitter& fitter, double step,
                             std::string_view symmetry, Context& context);

}  // namespace voxmill::matching

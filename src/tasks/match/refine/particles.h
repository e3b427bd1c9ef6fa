#pragma once

#include "tasks/match/setup.h"

// These functions go back to the tomogram at picked particles.

namespace voxmill::matching {

/// Refines the pose of each pick, and keeps their order. All orientations are tried for a pick that
/// has no angles, and with `doubts_angles` for each. Throws for a pick outside the tomogram.
std::vector<Pick> refine_picks(const SearchSetup& setup, const std::vector<Pick>& picks,
                               Context& context, bool doubts_angles = false);

/// Averages the unfiltered voxels around the picks, in the template's frame and shape. Each
/// particle is first brought to a mean of 0 and a deviation of 1.
Patch average_picks(const SearchSetup& setup, const std::vector<Pick>& picks, Context& context);

/// Returns for each pick the best scores over all orientations of the template and of its mirror
/// image.
std::vector<std::array<double, 2>> compare_hands(const SearchSetup& setup,
                                                 const std::vector<Pick>& picks, Context& context);

}  // namespace voxmill::matching

#pragma once

#include "tasks/match/setup.h"

// What is done with picked particles, by going back to the tomogram.

namespace voxmill::matching {

/// In the order given. Throws for a pick that lies outside the tomogram.
std::vector<Pick> refine_picks(const SearchSetup& setup, const std::vector<Pick>& picks,
                               Context& context);

/// Of the stored voxels, with mean 0 and deviation 1 for each particle. It has the template's
/// shape.
Patch average_picks(const SearchSetup& setup, const std::vector<Pick>& picks, Context& context);

/// For each pick, the best scores over all orientations of the template and of its mirror image.
std::vector<std::array<double, 2>> compare_hands(const SearchSetup& setup,
                                                 const std::vector<Pick>& picks, Context& context);

}  // namespace voxmill::matching

#pragma once

#include "tasks/match/setup.h"

namespace voxmill::matching {

/// Whether, round most of the first few picks, the template's negative fits far better than the
/// template. A search with the wrong contrast picks the fringes of particles, so they are near.
bool seems_inverted(const SearchSetup& setup, std::span<const Pick> picks, Context& context);

/// How many picks that looks at.
inline constexpr Index contrast_picks = 5;

}  // namespace voxmill::matching

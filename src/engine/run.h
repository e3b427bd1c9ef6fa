#pragma once

#include "engine/context.h"
#include "engine/plan.h"

namespace voxmill {

/// What a run measured.
struct Outcome {
  Tally tally;
  Index scratch_used = 0;  ///< The most that any thread used. The plan's figure must cover it.
};

/// Carries out a plan: begins the sinks, gives them every voxel, and finishes them. The first
/// failure on any thread stops all of them and is thrown here.
Outcome run(const Pass& pass, const Plan& plan, Context& context);

}  // namespace voxmill

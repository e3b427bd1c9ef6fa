#pragma once

#include "device/device.h"

namespace voxmill::matching {

/// What a choice of tiles depends on.
struct SearchProblem {
  Shape region = ones;      ///< The outputs.
  TileLayout tile;          ///< Its kernel, scoring and precision, and the most threads.
  Index pairs = 1;          ///< Of rotations.
  Index voxel_bytes = 0;    ///< Held for each voxel of a tile's input.
  Index thread_bytes = 0;   ///< Held by each thread, beside its planes and the correlator's own.
  int accelerators = 0;     ///< That share the rotations.
  Index device_budget = 0;  ///< Of each of those.
};

struct SearchPlan {
  TileLayout tile;
  Index bytes = 0;
  Index device_bytes = 0;
};

/// The fastest within both budgets; or if none fits, the smallest.
SearchPlan plan_search(const SearchProblem& problem, Index budget, const Device& device);

}  // namespace voxmill::matching

#pragma once

#include "tasks/match/kernels/correlator.h"

namespace voxmill::matching {

/// What a choice of tiles depends on.
struct SearchProblem {
  Shape region = ones;    ///< The shape of the scores that are wanted.
  TileLayout tile;        ///< It gives the kernel, the scoring, the precision and the most threads.
  Index pairs = 1;        ///< The number of pairs of rotations.
  Index voxel_bytes = 0;  ///< The bytes held for each voxel of a tile's input.
  /// The bytes that each thread holds, beside its planes and the correlator's own.
  Index thread_bytes = 0;
  int accelerators = 0;     ///< The number of accelerators that share the rotations.
  Index device_budget = 0;  ///< The free memory of each accelerator.
};

struct SearchPlan {
  TileLayout tile;
  Index bytes = 0;
  Index device_bytes = 0;
};

/// Returns the fastest plan within both budgets, or the smallest if none fits.
SearchPlan plan_search(const SearchProblem& problem, Index budget, const Device& device);

}  // namespace voxmill::matching

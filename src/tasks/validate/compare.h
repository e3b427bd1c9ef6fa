#pragma once

#include "engine/context.h"
#include "volume/chain.h"

namespace voxmill::validation {

/// How a stored level differs from one that was computed from the level before. The two are
/// compared in cells, each of which is made of whole chunks.
struct Difference {
  Index unequal = 0;
  /// Equal voxels that differ from their neighbour, and so are evidence of the method.
  Index equal_with_detail = 0;
  Box worst_cell;  ///< The cell with the most unequal voxels.
  Index unequal_in_worst = 0;
  /// The first cell whose differences are as large as its detail.
  std::optional<Box> wrong_cell;
  /// The first cell that holds one value, although the computed level has detail there.
  std::optional<Box> blank_cell;
  /// The most by which all voxels of a small patch are off in the same direction.
  double offset = 0;
  Box offset_cell;     ///< The cell that holds that patch.
  double largest = 0;  ///< The largest difference of a single voxel.
  double least_value = std::numeric_limits<double>::infinity();
  double greatest_value = -std::numeric_limits<double>::infinity();

  // Sums over the finite voxels, where a is computed and b is stored. A label counts as 1.
  double count = 0;
  double sum_a = 0;
  double sum_b = 0;
  double sum_aa = 0;
  double sum_ab = 0;
  double residual = 0;  ///< The squares of b - a, beyond the tolerance.
  double detail = 0;    ///< The squares of the differences between neighbours in a.

  /// Whether no smoothing or sampling of the finer level could give the stored one.
  bool is_unrelated() const;
  /// Whether no smoothing or sampling could give some small patch of the stored level. This is
  /// stricter if most voxels are equal.
  bool has_unrelated_patch() const;
};

/// Compares the voxels of `box`, which starts at a cell. Voxels count as equal within `tolerance`,
/// and floats also within their precision.
Difference compare(const Chain& computed, const Chain& stored, const Box& box, double tolerance,
                   Context& context);

}  // namespace voxmill::validation

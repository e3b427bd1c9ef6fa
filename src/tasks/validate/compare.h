#pragma once

#include "engine/context.h"
#include "volume/chain.h"

namespace voxmill::validation {

/// How a stored level differs from one that was computed. It is judged in cells of whole chunks.
struct Difference {
  Index unequal = 0;
  Index telling = 0;  ///< Voxels that are equal, though they differ from the one before.
  Box worst;          ///< The cell with the most unequal voxels.
  Index unequal_there = 0;
  std::optional<Box> amiss;  ///< The first cell whose differences are as large as its detail.
  std::optional<Box> blank;  ///< The first that holds one value, where the computed one has detail.
  /// The most by which all voxels of a small patch are off, in one direction, and its cell.
  double offset = 0;
  Box offset_cell;
  double largest = 0;  ///< Of any one voxel.
  double least_value = std::numeric_limits<double>::infinity();
  double greatest_value = -std::numeric_limits<double>::infinity();

  // Over the finite voxels, with a the computed and b the stored. Of labels, those are 1 or 0.
  double count = 0;
  double a = 0;
  double b = 0;
  double aa = 0;
  double ab = 0;
  double residual = 0;  ///< The squares of b - a, beyond the tolerance.
  double detail = 0;    ///< The squares of the differences between neighbours in a.

  /// Whether no smoothing or sampling of the finer level could give the stored one.
  bool is_unrelated() const;
  /// The same of some patch. Less is allowed where nearly all voxels are equal.
  bool has_foreign_part() const;
};

/// Within `box`, which starts at a cell. Voxels count as equal within `tolerance`, or if that is 0
/// and they are floats, within their precision.
Difference compare(const Chain& computed, const Chain& stored, const Box& box, double tolerance,
                   Context& context);

}  // namespace voxmill::validation

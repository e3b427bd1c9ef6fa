#pragma once

#include "engine/plan.h"

namespace voxmill {

/// The choices that make a plan. All else is arithmetic, which lay_out does.
struct Tiling {
  Grid tiles;  ///< Of the first stage.
  /// Whether level 0 is gathered from a first stage of its own, whose tiles need not be chunks.
  bool gathered = false;
  int carry_axis = -1;
  int threads = 1;
  bool overlap = true;  ///< Whether there are slots to fill one tile while another is drained.
};

/// What the first stage's tiles must be multiples of, unless they span the axis.
Shape tile_unit(const Pass& pass, bool gathered);

/// The plan, but for its counts of decodes.
Plan lay_out(const Pass& pass, const Tiling& tiling);

/// The axis along which `shape` is best doubled within `limit`, or -1 if it cannot be. Rows come
/// first, for the kernels; then the axis where halos weigh most.
int axis_to_grow(const Chain& volume, const Shape& shape, const Shape& limit);

/// The larger of the bytes of a box of output and of the input that it needs.
Index bytes_in_or_out(const Chain& volume, const Shape& shape);

}  // namespace voxmill

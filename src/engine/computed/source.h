#pragma once

#include "engine/context.h"
#include "volume/chain.h"

// A step maps each axis to itself and works on what fits a core's cache. What mixes axes, or needs
// more input than fits in memory, is instead a new source that runs passes over its input.

namespace voxmill {

/// How the voxels of a computed source come from its input.
struct Computation {
  Info info;
  /// The least box of output that is worth computing alone. The planner asks for larger boxes.
  Shape grain = ones;
  /// The budget within which `compute` can fill any box, not counting that box.
  Index least_memory = 0;
  /// The voxels of the input that a box of output depends on.
  std::function<Box(const Box&)> input_box;
  /// Fills a box, whose strides may be any, within the context's budget and on its threads. No
  /// voxel may depend on the box. Several calls of the library may run it at once.
  std::function<void(const View&, Context&)> compute;
};

/// A volume that is computed from `input` when it is read. A pass over it lends `compute` all of
/// its threads, and the memory that it does not need itself.
Chain computed_from(const Chain& input, Computation computation);

}  // namespace voxmill

#pragma once

#include <string>

#include "base/dtype.h"
#include "device/gpu/runtime.h"

namespace voxmill::gpu {

/// One .cl file, named without its folder and its ending, and compiled for one voxel type.
struct Variant {
  std::string_view file;
  DType dtype = DType::float32;
  int taps = 0;  ///< The taps of a spline along one axis.

  auto operator<=>(const Variant&) const = default;
};

struct Kernel {
  Variant variant;
  const char* name;
};

/// The text of NAME.cl. The build embeds all such files under src.
std::string_view kernel_text(std::string_view name);

/// The whole text that a compiler gets. A line `#include "NAME.cl"` is replaced by that file.
std::string source_of(const Variant& variant, const Geometry& geometry);

/// The rows of a box, cut into pieces for the teams; see kernels/prelude.cl.
struct Walk {
  Shape size;
  Index length;
  Index per_row;
  Index pieces;
};

/// A Walk, and the groups that share it.
struct Sweep {
  /// Each unit of the device gets at most `waves` groups. Many even out their ends, and few have
  /// less to report.
  Sweep(const Geometry& geometry, const Shape& size, Index waves = 32);

  Walk walk;
  Index groups;
};

/// Gives views of one shape the fewest and longest rows that keep their voxels in step.
void merge_axes(std::initializer_list<View*> views);

}  // namespace voxmill::gpu

#pragma once

#include <string>

#include "base/dtype.h"
#include "device/gpu/runtime.h"

namespace voxmill::gpu {

/// One file of kernels/, compiled for one voxel type.
struct Variant {
  std::string_view file;
  DType dtype = DType::float32;
  int taps = 0;  ///< Of a spline.

  auto operator<=>(const Variant&) const = default;
};

struct Kernel {
  Variant variant;
  const char* name;
};

/// The text of kernels/NAME.cl, which the build embeds.
std::string_view kernel_text(std::string_view name);

/// All that a compiler gets.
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

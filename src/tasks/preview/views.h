#pragma once

#include "engine/context.h"
#include "formats/open.h"

namespace voxmill::previews {

/// Which axes run across and down a view, and which one it looks along.
struct Orientation {
  int across;
  int down;
  int along;
};

inline constexpr std::array<Orientation, 3> orientations{
    {{axis_x, axis_y, axis_z}, {axis_z, axis_y, axis_x}, {axis_x, axis_z, axis_y}}};

/// Which part of the volume is shown, and how large. It counts voxels of the level that was named.
struct Framing {
  Info info;
  bool projection = false;
  Shape at{};           ///< The time point, and the voxel where the slices cross.
  Shape pixels = ones;  ///< How many pixels each spatial axis gets, at its true length.

  /// A plane has one view, and a volume has three.
  std::size_t view_count() const { return info.shape[axis_z] > 1 ? 3 : 1; }
  double pixel_at(int axis, double index) const {
    return (index + 0.5) * static_cast<double>(pixels[axis]) /
               static_cast<double>(info.shape[axis]) -
           0.5;
  }
  double index_at(int axis, double pixel) const {
    return (pixel + 0.5) * static_cast<double>(info.shape[axis]) /
               static_cast<double>(pixels[axis]) -
           0.5;
  }
};

/// From `first` on, the coarsest level whose voxels are no larger than the framing's pixels, or
/// than those of `first`.
int level_to_show(const Opened& input, int first, const Framing& framing);

/// Reads one channel for each view: a value for each pixel, row by row. It is NaN where the volume
/// has no voxel.
std::vector<std::vector<double>> read_views(const Chain& volume, Index channel,
                                            const Framing& framing, Context& context);

}  // namespace voxmill::previews

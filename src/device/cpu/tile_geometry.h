#pragma once

#include "device/correlator.h"

namespace voxmill::cpu {

/// Where things lie in the CPU's correlator, counted in elements: vectors of complex numbers.
///
/// A *spectral* plane is, for each block of `lanes` values of x, a column along y. A *spatial*
/// plane is, for each block of values of y, a row along x. An image's spectrum is a column along z
/// for each element of a spectral plane.
struct TileGeometry {
  /// So many columns are gathered, and then written to a spectral plane as one run.
  static constexpr Index gathered = 8;
  static constexpr Index ring = gathered | 1;  ///< The room for those, odd as `spectral` is.

  TileGeometry(const TileLayout& layout, Index vector_lanes)
      : lanes(vector_lanes),
        images(kernel_count(layout.scoring)),
        terms(term_count(layout.scoring)),
        x_blocks(ceil_div(layout.size[axis_x], lanes)),
        y_blocks(ceil_div(layout.size[axis_y], lanes)),
        columns(x_blocks * layout.size[axis_y]),
        spectral(columns | 1),
        row((x_blocks * lanes) | 1),
        spatial(y_blocks * row),
        line(std::max(layout.size[axis_z], y_blocks * lanes)),
        outputs(ceil_div(layout.valid[axis_y], lanes) * layout.valid[axis_x]),
        shared(images * columns * layout.size[axis_z] + 2 * outputs * layout.valid[axis_z]),
        own(spectral * (images * layout.kernel[axis_z] + terms * layout.valid[axis_z]) +
            terms * (spatial + ring * layout.valid[axis_z]) + (images + 1) * line) {}

  Index lanes;
  int images;  ///< And as many kernels.
  int terms;
  Index x_blocks;
  Index y_blocks;
  Index columns;   ///< The elements of a spectral plane.
  Index spectral;  ///< From one to the next: odd, so that they do not meet in the cache's sets.
  Index row;       ///< Likewise from one row of a spatial plane to the next.
  Index spatial;
  Index line;     ///< Room for a column along y or z.
  Index outputs;  ///< The valid ones of a spatial plane.
  Index shared;   ///< All that is needed once,
  Index own;      ///< and by each thread.
};

TileCost tile_cost(const TileLayout& layout, Index lanes);

}  // namespace voxmill::cpu

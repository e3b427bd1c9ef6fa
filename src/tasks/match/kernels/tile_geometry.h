#pragma once

#include "tasks/match/kernels/correlator.h"

namespace voxmill::matching {

/// Where things lie in the CPU's correlator, counted in elements: vectors of complex numbers.
///
/// A *spectral* plane is, for each block of `lanes` values of x, a column along y. A *spatial*
/// plane is, for each block of values of y, a row along x. An image's spectrum is a column along z
/// for each element of a spectral plane.
struct TileGeometry {
  /// This many columns are gathered, and then written to a spectral plane as one run.
  static constexpr Index gathered = 8;
  static constexpr Index ring = gathered | 1;  ///< Their room, which is odd like `spectral`.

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
  int images;  ///< The number of the image's spectra, and of kernels.
  int terms;
  Index x_blocks;
  Index y_blocks;
  Index columns;   ///< The elements of a spectral plane.
  Index spectral;  ///< The stride of spectral planes. It is odd, to spread them over the cache.
  Index row;       ///< The stride of the rows of a spatial plane, which is odd too.
  Index spatial;
  Index line;     ///< Room for a column along y or z.
  Index outputs;  ///< The valid outputs of a spatial plane.
  Index shared;   ///< All elements that the threads share.
  Index own;      ///< All elements that each thread needs for itself.
};

TileCost tile_cost(const TileLayout& layout, Index lanes);

}  // namespace voxmill::matching

#pragma once

#include "tasks/tomography/slices/geometry.h"

// The spectrum of a projection is a line through the origin of the slice's spectrum. A slice is
// real, so half of its spectrum is enough, and in that half the line is a spoke.

namespace voxmill::tomography {

/// A place on the grid, in cells, with 32 bits after the point. Sums of these are exact.
using GridPlace = std::int64_t;
inline constexpr GridPlace grid_cell = GridPlace{1} << 32;

/// One projection's part in a spoke.
struct SpokePart {
  Index projection = -1;  ///< It is negative if there is none.
  double share = 0;       ///< It stands for this much of the circle, in radians.
  double origin = 0;      ///< The column on which the voxel (size / 2, size / 2) lands.
  bool conjugate = false;
};

/// Sample r of a spoke lies r steps from the origin. The grid's columns are frequencies along x,
/// and its rows are those along y.
struct Spoke {
  GridPlace column_step = 0;  ///< It is positive.
  GridPlace row_step = 0;
  /// Two projections from opposite sides, or from the same, make one spoke.
  std::array<SpokePart, 2> parts;
};

/// The lengths of the transforms, and the spokes in the order of their directions.
struct Spokes {
  explicit Spokes(const SliceGeometry& geometry);

  Index samples() const { return padded / 2 + 1; }
  /// The columns of the half grid. Column 2 is the frequency 0, and the kernel reaches two further
  /// at each end.
  Index grid_columns() const;
  /// The samples of a spoke that the kernel spreads into any of these columns.
  Range reaching(const Spoke& spoke, Range columns) const;

  Index size = 0;    ///< A side of the slice has this many voxels.
  Index padded = 0;  ///< The length of an extended row of the detector.
  Index grid = 0;    ///< The cells along a side of the whole grid.
  std::vector<Spoke> all;
};

}  // namespace voxmill::tomography

#pragma once

#include "text/numbers.h"
#include "text/star.h"

namespace voxmill::matching {

/// The pixel sizes of a particle's row in a STAR file, in angstroms. 0 means that none is stated.
struct StarPixels {
  double coordinate = 0;  ///< The unit of rlnCoordinateX.
  double origin = 0;      ///< The unit of rlnOriginX: a pixel of the particle's image.
};

/// Reads the sizes of each row of `particles`, from its own columns or its optics group's.
/// `optics` has no columns if the file has no such table.
std::vector<StarPixels> read_star_pixels(const Table& particles, const Table& optics);

}  // namespace voxmill::matching

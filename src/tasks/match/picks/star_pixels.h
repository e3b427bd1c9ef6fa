#pragma once

#include "text/numbers.h"
#include "text/star.h"

namespace voxmill::matching {

/// The pixels that a particle's row in a STAR file counts, in angstroms; 0 if it does not say.
struct StarPixels {
  double coordinate = 0;  ///< Of rlnCoordinateX.
  double origin = 0;      ///< Of rlnOriginX, which counts pixels of the particle's image.
};

/// One for each row of `particles`, from its own columns or from those of its optics group.
/// `optics` has no columns if the file has no such table.
std::vector<StarPixels> read_star_pixels(const Table& particles, const Table& optics);

}  // namespace voxmill::matching

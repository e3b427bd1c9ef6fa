#pragma once

#include <span>

#include "engine/context.h"
#include "volume/chain.h"
#include "voxmill/scan.h"

// The centre of rotation is counted in the columns of the projections that are given here, and 0 is
// the middle of the first of them. Angles are in degrees, one for each projection, in any order.

namespace voxmill::tomography {

/// Finds the centre from line integrals, whose projections run along z. It reads at most 32 of
/// them, each once, within the context's budget, on which the result does not depend. `name` is the
/// file that errors speak of. Throws if the angles cover too little of a half turn.
Centre find_centre(const Chain& projections, std::span<const double> angles, Context& context,
                   std::string_view name);

/// Does the same for sinograms, whose z, y and x are rows, angles and columns.
Centre find_centre_of_sinograms(const Chain& sinograms, std::span<const double> angles,
                                Context& context);

/// Whether a scan with this centre is a half acquisition: it covers a whole turn, and its axis lies
/// outside the middle third of the detector, on either side.
bool is_half_acquisition(std::span<const double> angles, Index columns, double centre);

}  // namespace voxmill::tomography

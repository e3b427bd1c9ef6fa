#pragma once

#include <span>

#include "engine/context.h"
#include "volume/chain.h"
#include "voxmill/scan.h"

// The centre of rotation is counted in the columns of the projections that are given here, and 0 is
// the middle of the first of them. Angles are in degrees, one for each projection, in any order.

namespace voxmill::tomography {

/// Finds the centre from float32 line integrals, whose projections run along z. It reads a few
/// dozen of them, each once, within the context's budget, on which the result does not depend.
/// `name` is the file that errors speak of. Throws if the angles cover too little of a half turn.
Centre find_centre(const Chain& projections, std::span<const double> angles, Context& context,
                   std::string_view name);

/// Does the same for sinograms of any dtype in the host's memory, whose z, y and x are rows, angles
/// and columns.
Centre find_centre(const View& sinograms, std::span<const double> angles, Context& context);

/// Whether the angles go round a whole turn, so that each projection has an opposite one.
bool covers_whole_turn(std::span<const double> angles);

/// Whether a scan with this centre is a half acquisition: it covers a whole turn, and its axis lies
/// outside the middle fifth of the detector, on either side.
bool is_half_acquisition(std::span<const double> angles, Index columns, double centre);

}  // namespace voxmill::tomography

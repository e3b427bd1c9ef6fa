#pragma once

#include "engine/context.h"
#include "volume/chain.h"

namespace voxmill::tomography {

/// Nine slices of one row, each with another centre.
struct Trials {
  double centre = 0;  ///< That of the middle one.
  double step = 1;    ///< The pixels from one centre to the next.
  Index row = 0;
};

/// Returns a PNG of the trial slices, each labelled with its centre. Of large slices it shows the
/// part with the most detail. `projections` are float32 line integrals along z, with their angles.
std::string draw_trials(const Chain& projections, const Trials& trials, Context& context,
                        std::string_view name);

}  // namespace voxmill::tomography

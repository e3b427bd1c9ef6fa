#pragma once

#include "engine/context.h"

namespace voxmill::tomography {

/// The memory that one thread of `remove_stripes` takes, for sinograms of this many columns.
Index stripe_removal_bytes(Index columns);

/// Removes the stripes that become rings, in place. `sinograms` holds float32 line integrals, with
/// all projections along z in the order in which they were taken, rows of the detector along y, and
/// all columns along x, which must be contiguous. Each row is treated by itself, on one of the
/// context's threads. Progress is reported as `task`, if there is one.
void remove_stripes(const View& sinograms, Context& context, std::string_view task = {});

}  // namespace voxmill::tomography

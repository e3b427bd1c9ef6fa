#pragma once

#include <optional>
#include <span>

#include "engine/context.h"

namespace voxmill::tomography {

/// What is known of how the sample turned.
struct Turning {
  /// Without them, the projections must be in the order of their angles.
  std::span<const double> angles;
  std::optional<double> centre;  ///< With it, a wire or a grain on the axis is kept.
};

/// The memory that one thread of `remove_stripes` takes, for sinograms of this many columns.
Index stripe_removal_bytes(Index columns);

/// Removes the stripes that become rings, in place. `sinograms` holds float32 line integrals, with
/// all projections along z, rows of the detector along y, and all columns along x, which must be
/// contiguous. Each row is treated by itself, on one of the context's threads. Progress is reported
/// as `task`, if there is one.
void remove_stripes(const View& sinograms, const Turning& turning, Context& context,
                    std::string_view task = {});

}  // namespace voxmill::tomography

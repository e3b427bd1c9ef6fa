#pragma once

#include "volume/chain.h"

namespace voxmill::tomography {

/// `frames`, which have no steps, mirrored along y or x. `box`, a part of them, is moved to where
/// its pixels are then. The result may begin with a margin that must not be read: it keeps the
/// borders of the grains on a grid, so that each is still decoded once.
Chain flipped(const Chain& frames, int axis, Box& box);

}  // namespace voxmill::tomography

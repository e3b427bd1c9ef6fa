#pragma once

#include "volume/chain.h"

namespace voxmill::tomography {

/// Mirrors `frames`, which have no steps, along y or x, and moves `box`, a part of them, to where
/// its pixels are then. The result may begin with a margin that must not be read: it keeps the
/// borders of the grains on a grid, so that each is still decoded once.
Chain flipped(const Chain& frames, int axis, Box& box);

}  // namespace voxmill::tomography

#pragma once

#include "engine/context.h"
#include "tasks/tomography/centre/seams.h"
#include "volume/chain.h"

namespace voxmill::tomography::centring {

/// Reads the frames of the seams, which run along `frame_axis`, while rows run along the other of z
/// and y. The result has up to 16 rows from top to bottom, each a mean of neighbours, and no
/// angles. It refuses a budget that has no room for fitting them.
SeamRows read_seams(const Chain& scan, int frame_axis, const Seams& seams, Context& context,
                    std::string_view name);

}  // namespace voxmill::tomography::centring

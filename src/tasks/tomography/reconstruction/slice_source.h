#pragma once

#include "tasks/tomography/slices/geometry.h"
#include "volume/chain.h"

namespace voxmill::tomography {

/// The volume that float32 line integrals reconstruct to, computed when it is read. Its slices are
/// the rows of the projections, and its axis of rotation is at y = x = 0.
Chain slices_from(const Chain& projections, const SliceGeometry& geometry, bool removes_stripes);

}  // namespace voxmill::tomography

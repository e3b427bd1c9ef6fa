#pragma once

#include "tasks/tomography/references.h"

namespace voxmill::tomography {

/// Makes the references for projections that are corrected already: a dark of 0 and a flat of 1.
///
/// If they are counts and their logarithm is wanted, the flat is instead the level of the open beam
/// in `probes`, which are whole frames. Without a context nothing is read.
References make_even_references(const Shape& frame, const std::vector<Run>& probes,
                                const Settings& settings, Context* context);

}  // namespace voxmill::tomography

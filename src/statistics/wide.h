#pragma once

#include "statistics/survey.h"
#include "voxmill/statistics.h"

// Statistics of 32- and 64-bit voxels, which have too many values for a counter each.

namespace voxmill {

/// Measures all but the histogram. It takes one pass, and for quantiles one more for about each 16
/// bits of the dtype after the first.
Statistics wide_statistics(const Surveyor& surveyor, const std::vector<double>& quantiles);

}  // namespace voxmill

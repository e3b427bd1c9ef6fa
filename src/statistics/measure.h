#pragma once

#include "statistics/survey.h"
#include "voxmill/statistics.h"

// Each function reads the volume as few times as its dtype and the question allow.

namespace voxmill {

/// Throws unless each quantile is from 0 to 1.
void check_quantiles(const std::vector<double>& quantiles);

/// Measures all that the options ask for, but leaves `options.store` to the caller.
Statistics measure(const Surveyor& surveyor, const StatisticsOptions& options);

/// Returns the values in the order of the quantiles. They are NaN if no voxel is finite.
std::vector<double> measure_quantiles(const Surveyor& surveyor,
                                      const std::vector<double>& quantiles);

Histogram measure_histogram(const Surveyor& surveyor, const HistogramOptions& options);

}  // namespace voxmill

#pragma once

#include "statistics/survey.h"
#include "voxmill/statistics.h"

// Each function reads the volume as few times as its dtype and the question allow.

namespace voxmill {

/// Throws unless each is from 0 to 1.
void check_quantiles(const std::vector<double>& quantiles);

/// `options.store` is left to the caller.
Statistics measure(const Surveyor& surveyor, const StatisticsOptions& options);

/// In the order asked for. NaN if no voxel is finite.
std::vector<double> measure_quantiles(const Surveyor& surveyor,
                                      const std::vector<double>& quantiles);

Histogram measure_histogram(const Surveyor& surveyor, const HistogramOptions& options);

}  // namespace voxmill

#pragma once

#include "statistics/kernels/counting.h"
#include "voxmill/statistics.h"

namespace voxmill {

/// Throws for options that are wrong whatever the data.
void check_histogram(const HistogramOptions& options);

/// The bins of a histogram, and the way from counters to it.
class Bins {
 public:
  /// `least` and `greatest` are the data's, for a range that is not given; NaN if it has none.
  Bins(const HistogramOptions& options, double least, double greatest);

  const Binning& binning() const { return binning_; }
  Histogram histogram(const std::vector<Index>& counters) const;

 private:
  Binning binning_;  ///< Its last edge is just above `high_`, which belongs to the last bin.
  double high_ = 1;
};

}  // namespace voxmill

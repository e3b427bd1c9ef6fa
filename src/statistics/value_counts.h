#pragma once

#include "statistics/kernels/counting.h"
#include "statistics/survey.h"
#include "voxmill/statistics.h"

namespace voxmill {

inline bool is_narrow(DType dtype) {
  return item_size(dtype) <= 2;
}

/// How often each value of an 8- or 16-bit type occurs, from which all statistics follow.
class ValueCounts {
 public:
  explicit ValueCounts(DType dtype, std::vector<Index> counts = {})
      : dtype_(dtype), counts_(std::move(counts)) {}

  const std::vector<Index>& counts() const { return counts_; }

  /// Takes counts in the layout of count_values, and zeroes them.
  void take(std::span<std::uint32_t> counts);
  void add(const ValueCounts& other);

  /// Returns all statistics but the histogram.
  Statistics statistics(const std::vector<double>& quantiles) const;
  /// Adds up the counts into the counters of a binning.
  std::vector<Index> bin(const Binning& binning) const;

 private:
  /// The values that occur, with their counts.
  std::vector<std::pair<double, Index>> occurring() const;

  DType dtype_;
  std::vector<Index> counts_;  ///< A voxel's bits are its index. It ends with the last that occurs.
};

/// A sink that counts values, and the way to its result once it has had them all.
struct ValueCounter {
  ValueCounter(DType dtype, const Context& context);

  SinkPtr sink;
  std::function<ValueCounts()> result;
};

}  // namespace voxmill

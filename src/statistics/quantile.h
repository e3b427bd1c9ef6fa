#pragma once

#include <cmath>

#include "base/box.h"
#include "voxmill/statistics.h"

namespace voxmill {

/// NumPy's linear quantile of `count` values, to the last bit. `at_rank(i)` is the ith least.
template <class AtRank>
double quantile(double q, Index count, const AtRank& at_rank) {
  if (count == 0) return std::numeric_limits<double>::quiet_NaN();
  const double place = q * static_cast<double>(count - 1);
  const Index below = std::min(static_cast<Index>(place), count - 1);
  const double t = place - static_cast<double>(below);
  const double a = at_rank(below);
  if (t == 0) return a;
  const double b = at_rank(std::min(below + 1, count - 1));
  if (std::isinf(b - a)) return a * (1 - t) + b * t;
  return t < 0.5 ? a + (b - a) * t : b - (b - a) * (1 - t);
}

/// Mean and deviation, from groups of values whose own are known.
class Moments {
 public:
  /// The group's mean is `near` + `rest`, in two parts that keep the digits of large integers.
  /// `squares` is the sum of its squared distances from that.
  void add(Index count, long double near, long double rest = 0, long double squares = 0) {
    if (count_ == 0) origin_ = near;
    const long double distance = near - origin_ + rest - mean_;
    const long double share = static_cast<long double>(count) / (count_ + count);
    squares_ += squares + distance * distance * share * count_;
    sum_ += near * count + rest * count;
    count_ += count;
    mean_ += distance * share;
  }

  Index count() const { return count_; }

  void report(Statistics& statistics) const {
    statistics.mean = static_cast<double>(sum_ / count_);
    statistics.std = static_cast<double>(std::sqrt(squares_ / count_));
  }

 private:
  Index count_ = 0;
  long double sum_ = 0;
  long double origin_ = 0;
  long double mean_ = 0;  ///< It is measured from `origin_`.
  long double squares_ = 0;
};

}  // namespace voxmill

#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "base/box.h"

namespace voxmill::tomography::stripes {

/// A value for each column of a sinogram, or for each step between two columns.
using Profile = std::vector<double>;

/// The middle one of the values, which it reorders. Of two in the middle it takes the higher.
inline double middle_value(std::span<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

/// The median of the part of `range` that lies within the profile, or else the nearest value.
inline double median_within(const Profile& values, Range range) {
  const Index begin = std::clamp<Index>(range.begin, 0, std::ssize(values) - 1);
  const Index end = std::clamp<Index>(range.end, begin + 1, std::ssize(values));
  Profile part(values.begin() + begin, values.begin() + end);
  return middle_value(part);
}

/// The median of each value with those up to `reach` away. At the ends the window moves inwards.
inline Profile running_median(const Profile& values, Index reach) {
  const Index count = std::ssize(values);
  const Index width = std::min(2 * reach + 1, count);
  Profile window(values.begin(), values.begin() + width);
  std::ranges::sort(window);
  Profile medians(count);
  for (Index x = 0; x < count; ++x) {
    if (x > reach && x + reach < count) {
      window.erase(std::ranges::lower_bound(window, values[x - reach - 1]));
      window.insert(std::ranges::lower_bound(window, values[x + reach]), values[x + reach]);
    }
    medians[x] = window[width / 2];
  }
  return medians;
}

/// The standard deviation of values around 0, whatever a few of them are.
inline double robust_deviation(Profile values) {
  for (double& value : values) value = std::abs(value);
  return 1.48 * middle_value(values);
}

/// The runs of indices below `count` for which `holds` is true.
template <class Predicate>
std::vector<Range> runs_where(Index count, const Predicate& holds) {
  std::vector<Range> runs;
  for (Index x = 0; x < count; ++x) {
    if (!holds(x)) continue;
    if (runs.empty() || runs.back().end < x) runs.push_back({x, x});
    ++runs.back().end;
  }
  return runs;
}

}  // namespace voxmill::tomography::stripes

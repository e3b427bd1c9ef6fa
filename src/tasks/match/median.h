#pragma once

#include <vector>

#include "base/box.h"

// Both functions reorder the values and return one of them, or 0 if there are none.

namespace voxmill::matching {

/// Returns the quantile 1 / `parts`.
inline double lowest(std::vector<double>& values, Index parts) {
  if (values.empty()) return 0;
  const auto place = values.begin() + std::ssize(values) / parts;
  std::ranges::nth_element(values, place);
  return *place;
}

inline double median_of(std::vector<double>& values) {
  return lowest(values, 2);
}

}  // namespace voxmill::matching

#pragma once

#include <span>

#include "base/box.h"

namespace voxmill::tomography::stripes {

/// Fills a range of a line from the pixels on its two sides, or from the one that there is.
template <class T>
void fill_between(std::span<T> line, Range gap) {
  const bool has_right = gap.end < std::ssize(line);
  if (gap.begin == 0 && !has_right) return;
  const T left = line[gap.begin > 0 ? gap.begin - 1 : gap.end];
  const T right = has_right ? line[gap.end] : left;
  for (Index x = gap.begin; x < gap.end; ++x) {
    line[x] =
        left + (right - left) * static_cast<T>(x - gap.begin + 1) / static_cast<T>(gap.size() + 1);
  }
}

}  // namespace voxmill::tomography::stripes

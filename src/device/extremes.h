#pragma once

#include "base/sort_key.h"
#include "base/view.h"

namespace voxmill {

/// The sort keys of the least and the greatest finite voxel.
struct Extremes {
  std::uint64_t least = ~std::uint64_t{0};
  std::uint64_t greatest = 0;

  bool empty() const { return least > greatest; }
  void add(const Extremes& other) {
    least = std::min(least, other.least);
    greatest = std::max(greatest, other.greatest);
  }
};

/// The voxel that a sort key stands for.
inline double value_of_key(DType dtype, std::uint64_t key) {
  return visit_real(dtype, [key]<class T>(T) {
    return static_cast<double>(number(from_key<T>(static_cast<SortKey<T>>(key))));
  });
}

}  // namespace voxmill

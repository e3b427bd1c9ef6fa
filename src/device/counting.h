#pragma once

#include <vector>

#include "base/sort_key.h"
#include "base/view.h"

// What the counting calls of a Device take and fill. All of it is whole numbers, so no total
// depends on the order in which voxels come. A "key" is a voxel's sort key.

namespace voxmill {

/// The keys of the least and the greatest finite voxel.
struct Extremes {
  std::uint64_t least = ~std::uint64_t{0};
  std::uint64_t greatest = 0;

  bool empty() const { return least > greatest; }
  void add(const Extremes& other) {
    least = std::min(least, other.least);
    greatest = std::max(greatest, other.greatest);
  }
};

/// The voxel that a key stands for.
inline double value_of_key(DType dtype, std::uint64_t key) {
  return visit_real(dtype, [key]<class T>(T) {
    return static_cast<double>(number(from_key<T>(static_cast<SortKey<T>>(key))));
  });
}

/// Neighbours often have one value. With a counter each, one need not wait for the other.
inline constexpr Index counters_per_value = 2;

__extension__ using Unsigned128 = unsigned __int128;

/// Of the voxels whose keys have the same top 16 bits. Their values are linear in the other bits,
/// so the sums of those give an exact mean and variance.
struct KeySums {
  Unsigned128 sum = 0;
  Unsigned128 squares = 0;
  std::uint64_t square_carries = 0;
  std::uint64_t count = 0;

  void add(const KeySums& other) {
    sum += other.sum;
    squares += other.squares;
    square_carries += other.square_carries + (squares < other.squares ? 1 : 0);
    count += other.count;
  }
};

inline constexpr int top_bits = 16;

/// The keys from `first` to `last` are counted in counts[offset + ((key - first) >> shift)].
struct KeyRange {
  std::uint64_t first = 0;
  std::uint64_t last = 0;
  int shift = 0;
  Index offset = 0;
};

/// Counter 0 is for values below the first edge, and counter i for edges[i - 1] <= x < edges[i].
/// After those come one for the values at or above the last edge, and one for NaN.
struct Binning {
  std::vector<double> edges;
  bool even = false;  ///< Whether they are evenly spaced.

  Index counters() const { return std::ssize(edges) + 2; }

  Index counter_of(double value) const {
    if (std::isnan(value)) return std::ssize(edges) + 1;
    const double* base = edges.data();
    for (std::size_t size = edges.size(); size > 1; size -= size / 2) {
      base += base[size / 2] <= value ? size / 2 : 0;
    }
    return base - edges.data() + (*base <= value ? 1 : 0);
  }
};

}  // namespace voxmill

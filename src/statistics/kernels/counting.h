#pragma once

#include <vector>

#include "device/device.h"

// These kernels count voxels. They work in whole numbers, so no total
// depends on the order in which voxels come. A "key" is a voxel's sort key.

namespace voxmill {

/// Neighbours often have one value. With a counter each, one need not wait for the other.
inline constexpr Index counters_per_value = 2;

__extension__ using Unsigned128 = unsigned __int128;

/// Sums over the voxels whose keys have the same top 16 bits. Their values are linear in the other
/// bits, so the sums of those give an exact mean and variance.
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
  bool even = false;  ///< Whether the edges are evenly spaced.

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

// These add to the counts that they are given.

/// Counts 8- and 16-bit voxels, in `counters_per_value` neighbouring counters for each pattern of
/// bits.
void count_values(const Device& device, const View& voxels, std::span<std::uint32_t> counts);
/// Sums the keys of wider voxels, in one entry for each value of their top bits.
void sum_keys(const Device& device, const View& voxels, std::span<KeySums> sums);
/// Counts the keys of wider voxels. The ranges are in order, apart, and each within one value of
/// the top bits.
void count_keys(const Device& device, const View& voxels, std::span<const KeyRange> ranges,
                std::span<Index> counts);
/// Counts into `counters_per_value` sets of the binning's counters, one after another.
void count_bins(const Device& device, const View& voxels, const Binning& binning,
                std::span<Index> counts);

// The four above call these for the CPU.
void count_values_on_cpu(const View& voxels, std::span<std::uint32_t> counts);
void sum_keys_on_cpu(const View& voxels, std::span<KeySums> sums);
void count_keys_on_cpu(const View& voxels, std::span<const KeyRange> ranges,
                       std::span<Index> counts);
void count_bins_on_cpu(const View& voxels, const Binning& binning, std::span<Index> counts);

}  // namespace voxmill

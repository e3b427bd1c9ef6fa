// Counting is bound by its stores to memory, which vectors cannot help with.

#include <bitset>

#include "base/bytes.h"
#include "device/cpu/kernels.h"

namespace voxmill::cpu {
namespace {

template <class T, class Action>
void for_each_voxel(const View& voxels, const Action& action) {
  for_each_run(voxels, voxels, [&](const std::byte* run, const std::byte* /*same*/, Index count) {
    for (const T voxel : std::span(reinterpret_cast<const T*>(run), count)) action(voxel);
  });
}

template <class Word>
void count_words(const std::byte* run, Index count, std::uint32_t* counts) {
  constexpr Index group = 32 / sizeof(Word);
  const Word* words = reinterpret_cast<const Word*>(run);
  const Word* const end = words + count;
  for (; end - words >= group; words += group) {
    const auto four = load<std::array<std::uint64_t, 4>>(reinterpret_cast<const std::byte*>(words));
    // Constant stretches are common, and would make each count wait for the one before.
    if (four[0] == four[3] && four[0] == four[1] && four[0] == four[2] &&
        four[0] == std::rotl(four[0], 8 * sizeof(Word))) {
      counts[counters_per_value * words[0]] += group;
      continue;
    }
#pragma GCC unroll 32
    for (Index i = 0; i < group; ++i)
      ++counts[counters_per_value * words[i] + i % counters_per_value];
  }
  for (; words < end; ++words) ++counts[counters_per_value * *words];
}

}  // namespace

void count_values(const View& voxels, std::span<std::uint32_t> counts) {
  const auto kernel =
      item_size(voxels.dtype) == 1 ? &count_words<std::uint8_t> : &count_words<std::uint16_t>;
  for_each_run(voxels, voxels, [&](const std::byte* run, const std::byte* /*same*/, Index count) {
    kernel(run, count, counts.data());
  });
}

void sum_keys(const View& voxels, std::span<KeySums> sums) {
  visit_real(voxels.dtype, [&]<class T>(T) {
    if constexpr (sizeof(T) > 2) {
      constexpr int low_bits = 8 * sizeof(T) - top_bits;
      for_each_voxel<T>(voxels, [table = sums.data()](T voxel) {
        const std::uint64_t key = to_key(voxel);
        const std::uint64_t low = key & ((std::uint64_t{1} << low_bits) - 1);
        const Unsigned128 square = sizeof(T) == 4 ? Unsigned128{low * low} : Unsigned128{low} * low;
        KeySums& entry = table[key >> low_bits];
        ++entry.count;
        entry.sum += low;
        entry.squares += square;
        if (sizeof(T) == 8 && entry.squares < square) ++entry.square_carries;
      });
    }
  });
}

void count_keys(const View& voxels, std::span<const KeyRange> ranges, std::span<Index> counts) {
  visit_real(voxels.dtype, [&]<class T>(T) {
    if constexpr (sizeof(T) > 2) {
      constexpr int low_bits = 8 * sizeof(T) - top_bits;
      std::bitset<1U << top_bits> wanted;
      for (const KeyRange& range : ranges) wanted.set(range.first >> low_bits);
      for_each_voxel<T>(voxels, [&](T voxel) {
        const std::uint64_t key = to_key(voxel);
        if (!wanted[key >> low_bits]) return;
        const KeyRange* range = ranges.data();
        for (std::size_t size = ranges.size(); size > 1; size -= size / 2) {
          range += range[size / 2].first <= key ? size / 2 : 0;
        }
        if (key - range->first > range->last - range->first) return;
        ++counts[range->offset + ((key - range->first) >> range->shift)];
      });
    }
  });
}

void count_bins_singly(const View& voxels, const Binning& binning, std::span<Index> counts) {
  const std::vector<double>& edges = binning.edges;
  const auto bins = static_cast<double>(edges.size() - 1);
  const double scale = binning.even ? bins / (edges.back() - edges.front()) : 0;
  visit_real(voxels.dtype, [&]<class T>(T) {
    for_each_voxel<T>(voxels, [&](T voxel) {
      const auto value = static_cast<double>(number(voxel));
      if (const double guess = (value - edges[0]) * scale; guess > 0 && guess < bins) {
        const auto bin = static_cast<Index>(guess);
        if (edges[bin] <= value && value < edges[bin + 1]) {
          ++counts[bin + 1];
          return;
        }
      }
      ++counts[binning.counter_of(value)];
    });
  });
}

}  // namespace voxmill::cpu

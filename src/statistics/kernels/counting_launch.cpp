// A GPU counts in 32 bits, and the host adds that to its totals.

#include <cstring>

#include "device/gpu/gpu.h"
#include "statistics/kernels/counting.h"

namespace voxmill {
namespace {

using Words = std::vector<std::uint32_t>;

/// Runs a kernel of counting.cl over a table of `entries` times `words` counters. `more(call)`
/// gives its further arguments, and `take` gets the table.
template <class More>
void count_on_gpu(const Device& device, const char* kernel, const View& voxels, Index entries,
                  Index words, const More& more, const std::function<void(const Words&)>& take) {
  require_real(voxels.dtype);
  for_each_part(voxels, Index{1} << 31, [&](const View& part) {
    gpu::Call call(gpu::lane_of(device));
    View in = call.in(part);
    gpu::merge_axes({&in});
    const View table = call.zeros(entries * words);
    std::apply(
        [&](const auto&... values) {
          call.run({{"counting", in.dtype}, kernel}, call.short_sweep(in.box.shape()), in, table,
                   entries, values...);
        },
        more(call));
    take(call.fetch<std::uint32_t>(table));
  });
}

std::tuple<> nothing_more(gpu::Call& /*call*/) {
  return {};
}

auto adding_to(std::span<Index> counts) {
  return [counts](const Words& table) {
    for (std::size_t i = 0; i < table.size(); ++i) counts[i] += table[i];
  };
}

Unsigned128 number_in(const std::uint32_t* words, Index count) {
  Unsigned128 value = 0;
  std::memcpy(&value, words, count * sizeof(*words));
  return value;
}

/// Rounds an edge so that a float is below the result exactly if it is below `edge`.
float float_edge(double edge) {
  constexpr float most = std::numeric_limits<float>::max();
  const auto nearest = static_cast<float>(std::clamp<double>(edge, -most, most));
  return nearest < edge ? std::nextafter(nearest, std::numeric_limits<float>::infinity()) : nearest;
}

}  // namespace

void count_values(const Device& device, const View& voxels, std::span<std::uint32_t> counts) {
  if (device.accelerator() == nullptr) {
    count_values_on_cpu(voxels, counts);
    return;
  }
  View words = voxels;
  words.dtype = item_size(voxels.dtype) == 1 ? DType::uint8 : DType::uint16;
  count_on_gpu(device, "count_values", words, Index{1} << (8 * item_size(words.dtype)), 1,
               nothing_more, [&](const Words& table) {
                 for (std::size_t i = 0; i < table.size(); ++i)
                   counts[counters_per_value * i] += table[i];
               });
}

void sum_keys(const Device& device, const View& voxels, std::span<KeySums> sums) {
  if (device.accelerator() == nullptr) {
    sum_keys_on_cpu(voxels, sums);
    return;
  }
  constexpr Index entries = Index{1} << top_bits;
  const Index sum_words = item_size(voxels.dtype) == 8 ? 3 : 2;
  const Index square_words = item_size(voxels.dtype) == 8 ? 4 : 2;
  const Index words = 1 + sum_words + square_words;
  count_on_gpu(device, "sum_keys", voxels, entries, words, nothing_more, [&](const Words& table) {
    for (Index i = 0; i < entries; ++i) {
      const std::uint32_t* const entry = &table[i * words];
      if (*entry == 0) continue;
      sums[i % 2 == 0 ? entries / 2 + i / 2 : entries / 2 - 1 - i / 2].add(
          {number_in(entry + 1, sum_words), number_in(entry + 1 + sum_words, square_words), 0,
           *entry});
    }
  });
}

void count_keys(const Device& device, const View& voxels, std::span<const KeyRange> ranges,
                std::span<Index> counts) {
  if (device.accelerator() == nullptr) {
    count_keys_on_cpu(voxels, ranges, counts);
    return;
  }
  if (ranges.empty()) return;
  std::vector<std::uint64_t> table;
  for (const auto& [first, last, shift, offset] : ranges)
    table.insert(table.end(), {first, last, static_cast<std::uint64_t>(shift),
                               static_cast<std::uint64_t>(offset)});
  const auto more = [&](gpu::Call& call) {
    return std::tuple(call.table<std::uint64_t>(table), std::ssize(ranges));
  };
  count_on_gpu(device, "count_keys", voxels, std::ssize(counts), 1, more, adding_to(counts));
}

void count_bins(const Device& device, const View& voxels, const Binning& binning,
                std::span<Index> counts) {
  if (device.accelerator() == nullptr) {
    count_bins_on_cpu(voxels, binning, counts);
    return;
  }
  const std::vector<double>& edges = binning.edges;
  const double scale =
      binning.even ? static_cast<double>(edges.size() - 1) / (edges.back() - edges.front()) : 0;
  const bool in_floats = voxels.dtype == DType::float32 ||
                         (item_size(voxels.dtype) <= 2 && voxels.dtype != DType::boolean);
  std::vector<float> float_edges(in_floats ? edges.size() : 0);
  if (in_floats) std::ranges::transform(edges, float_edges.begin(), float_edge);
  const auto more = [&](gpu::Call& call) {
    return std::tuple(in_floats ? call.table<float>(float_edges) : call.table<double>(edges),
                      scale);
  };
  count_on_gpu(device, "count_bins", voxels, binning.counters(), 1, more, adding_to(counts));
}

}  // namespace voxmill

#include "statistics/value_counts.h"

#include <mutex>
#include <numeric>

#include "statistics/quantile.h"

namespace voxmill {
namespace {

struct Counters {
  std::vector<std::uint32_t> counts;
  Index room = 0;  ///< Voxels that can be counted before one might overflow.
};

struct Total {
  explicit Total(DType dtype) : counts(dtype) {}

  std::mutex mutex;
  ValueCounts counts;
};

}  // namespace

void ValueCounts::take(std::span<std::uint32_t> counts) {
  // Cameras use few of their 16 bits, and a plate has thousands of small images.
  constexpr std::size_t stretch = 128 * counters_per_value;
  while (!counts.empty()) {
    const auto last = counts.last(stretch);
    if (std::accumulate(last.begin(), last.end(), 0U, std::bit_or()) != 0) break;
    counts = counts.first(counts.size() - stretch);
  }
  counts_.resize(std::max(counts_.size(), counts.size() / counters_per_value));
  for (std::size_t i = 0; i < counts.size(); ++i)
    counts_[i / counters_per_value] += std::exchange(counts[i], 0);
}

void ValueCounts::add(const ValueCounts& other) {
  counts_.resize(std::max(counts_.size(), other.counts_.size()));
  for (std::size_t i = 0; i < other.counts_.size(); ++i) counts_[i] += other.counts_[i];
}

std::vector<std::pair<double, Index>> ValueCounts::occurring() const {
  std::vector<std::pair<double, Index>> values;
  visit_real(dtype_, [&]<class T>(T) {
    if constexpr (sizeof(T) <= 2) {
      // The loop follows the sort keys, which for floats have NaNs at both ends.
      const std::size_t keys = std::is_unsigned_v<T> ? counts_.size() : 1 << (8 * sizeof(T));
      for (std::size_t key = 0; key < keys; ++key) {
        const T voxel = from_key<T>(static_cast<SortKey<T>>(key));
        const std::size_t bits = std::bit_cast<SortKey<T>>(voxel);
        if (bits < counts_.size() && counts_[bits] > 0)
          values.emplace_back(number(voxel), counts_[bits]);
      }
    }
  });
  return values;
}

Statistics ValueCounts::statistics(const std::vector<double>& quantiles) const {
  Statistics result;
  Moments moments;
  std::vector<double> values;
  std::vector<Index> ends;  // how many finite voxels are at most each value
  for (const auto& [value, count] : occurring()) {
    (std::isnan(value) ? result.nan : result.count) += count;
    if (std::isinf(value)) result.infinite += count;
    if (!std::isfinite(value)) continue;
    moments.add(count, value);
    values.push_back(value);
    ends.push_back(moments.count());
  }
  const auto at_rank = [&](Index place) {
    return values[std::ranges::upper_bound(ends, place) - ends.begin()];
  };
  for (const double q : quantiles) result.quantiles[q] = quantile(q, moments.count(), at_rank);
  if (values.empty()) return result;
  result.min = values.front();
  result.max = values.back();
  moments.report(result);
  return result;
}

std::vector<Index> ValueCounts::bin(const Binning& binning) const {
  std::vector<Index> counts(binning.counters());
  for (const auto& [value, count] : occurring()) counts[binning.counter_of(value)] += count;
  return counts;
}

ValueCounter::ValueCounter(DType dtype, const Context& context) {
  const Index size = counters_per_value << (8 * item_size(dtype));
  const auto total = std::make_shared<Total>(dtype);
  const auto look = [size, total](const View& voxels, Counters& own) {
    constexpr Index most = std::numeric_limits<std::uint32_t>::max();
    for_each_part(voxels, most, [&](const View& part) {
      if (own.room < part.box.size()) {
        const std::scoped_lock lock(total->mutex);
        total->counts.take(own.counts);
        own.room = most;
      }
      own.counts.resize(size);
      own.room -= part.box.size();
      count_values(device_of(part), part, own.counts);
    });
  };
  const auto survey =
      std::make_shared<Survey<Counters>>(context, size * Index{sizeof(std::uint32_t)}, look);
  sink = survey;
  result = [survey, total] {
    survey->for_each_state([&](Counters& own) { total->counts.take(own.counts); });
    return total->counts;
  };
}

}  // namespace voxmill

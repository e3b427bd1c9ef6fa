#include "statistics/wide.h"

#include <map>

#include "statistics/quantile.h"
#include "statistics/surveys.h"

namespace voxmill {
namespace {

/// The key of one rank lies from `first` to `last`, and has `rank` keys of that range below it.
struct Search {
  Index rank = 0;
  std::uint64_t first = 0;
  std::uint64_t last = 0;
};

/// The fraction in the mean of the low bits, and the sum of their squared distances from that mean.
std::pair<long double, long double> low_moments(const KeySums& sums) {
  const Unsigned128 floor = sums.sum / sums.count;
  const Unsigned128 rest = sums.sum % sums.count;
  // About `floor`, the sum of squares is exact modulo 2^128; an estimate tells whether it is less.
  const Unsigned128 removed = floor * (sums.sum + rest);
  const long double estimate =
      std::ldexp(static_cast<long double>(sums.square_carries), 128) +
      static_cast<long double>(sums.squares) -
      static_cast<long double>(floor) * static_cast<long double>(sums.sum + rest);
  const long double squares =
      estimate < 0x1p120L ? static_cast<long double>(sums.squares - removed) : estimate;
  const long double fraction = static_cast<long double>(rest) / sums.count;
  return {fraction, squares - fraction * static_cast<long double>(rest)};
}

long double exact_value(DType dtype, std::uint64_t key) {
  return visit_real(dtype, [key]<class T>(T) {
    return static_cast<long double>(number(from_key<T>(static_cast<SortKey<T>>(key))));
  });
}

/// Makes one pass that narrows each search that is not over. Returns false if all are over.
bool narrow(const Surveyor& surveyor, std::map<Index, Search>& searches) {
  std::map<std::uint64_t, KeyRange> by_first;
  for (const auto& [place, search] : searches) {
    if (search.first < search.last) by_first[search.first] = {search.first, search.last};
  }
  if (by_first.empty()) return false;
  const Context& context = surveyor.context;
  const Index share =
      (context.memory() - context.baseline()) / 4 / (context.threads() + 1) / Index{sizeof(Index)};
  const auto each = static_cast<std::uint64_t>(std::clamp<Index>(share, top_count, 16 * top_count) /
                                               std::ssize(by_first));
  const int bits = std::clamp(static_cast<int>(std::bit_width(each)) - 1, 4, top_bits);
  std::vector<KeyRange> ranges;
  Index size = 0;
  for (auto& [first, range] : by_first) {
    range.shift = std::max(0, static_cast<int>(std::bit_width(range.last - first)) - bits);
    range.offset = size;
    size += static_cast<Index>((range.last - first) >> range.shift) + 1;
    ranges.push_back(range);
  }

  const std::vector<Index> counts = survey_ranges(surveyor, ranges, size);
  for (auto& [place, search] : searches) {
    if (search.first == search.last) continue;
    const KeyRange& range = by_first.at(search.first);
    const std::uint64_t last_digit = (range.last - range.first) >> range.shift;
    std::uint64_t digit = 0;
    for (; digit < last_digit && search.rank >= counts[range.offset + digit]; ++digit)
      search.rank -= counts[range.offset + digit];
    search.first += digit << range.shift;
    if (digit < last_digit) search.last = search.first + (std::uint64_t{1} << range.shift) - 1;
  }
  return true;
}

}  // namespace

Statistics wide_statistics(const Surveyor& surveyor, const std::vector<double>& quantiles) {
  KeySummary total = survey_keys(surveyor);

  const DType dtype = surveyor.volume.info().dtype;
  const int low_bits = static_cast<int>(8 * item_size(dtype)) - top_bits;
  const std::uint64_t low_mask = (std::uint64_t{1} << low_bits) - 1;
  Statistics result;
  Moments moments;
  std::map<Index, Search> groups;  // by the number of finite voxels up to their end
  for (std::uint64_t top = 0; top < total.sums.size(); ++top) {
    const KeySums& sums = total.sums[top];
    if (sums.count == 0) continue;
    const auto count = static_cast<Index>(sums.count);
    const std::uint64_t first = top << low_bits;
    const long double base = exact_value(dtype, first);
    const bool nan = !std::isfinite(base) && top + 1 == total.sums.size();
    (nan ? result.nan : result.count) += count;
    if (!std::isfinite(base)) {
      result.infinite += nan ? 0 : count;
      continue;
    }
    const long double step = exact_value(dtype, first + 1) - base;
    const auto [fraction, squares] = low_moments(sums);
    const long double near =
        exact_value(dtype, first + static_cast<std::uint64_t>(sums.sum / sums.count));
    const Search group{moments.count(), std::max(first, total.extremes.least),
                       std::min(first | low_mask, total.extremes.greatest)};
    moments.add(count, near, step * fraction, step * step * squares);
    groups[moments.count()] = group;
  }
  total.sums = std::vector<KeySums>();

  std::map<Index, Search> searches;
  const auto begin_search = [&](Index place) {
    Search search = groups.upper_bound(place)->second;
    search.rank = place - search.rank;
    if (place == 0) search.last = search.first;
    if (place + 1 == moments.count()) search.first = search.last = total.extremes.greatest;
    searches[place] = search;
    return 0.0;
  };
  for (const double q : quantiles) quantile(q, moments.count(), begin_search);
  groups.clear();
  while (narrow(surveyor, searches)) {
  }
  const auto at_rank = [&](Index place) { return value_of_key(dtype, searches.at(place).first); };
  for (const double q : quantiles) result.quantiles[q] = quantile(q, moments.count(), at_rank);
  if (total.extremes.empty()) return result;
  result.min = value_of_key(dtype, total.extremes.least);
  result.max = value_of_key(dtype, total.extremes.greatest);
  moments.report(result);
  return result;
}

}  // namespace voxmill

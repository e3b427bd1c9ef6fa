#include "contract.h"
#include "statistics/kernels/counting.h"

namespace voxmill::test {
namespace {

std::vector<std::uint64_t> keys_of(const View& voxels) {
  std::vector<std::uint64_t> keys;
  visit_real(voxels.dtype, [&]<class T>(T) {
    for_each_position(voxels.box,
                      [&](const Shape& at) { keys.push_back(to_key(load<T>(voxels.at(at)))); });
  });
  return keys;
}

/// Calls `check(voxels)` with any bits, and with values so close that items meet at their counters.
void with_spread_and_close(const std::function<bool(DType)>& suits,
                           const std::function<void(const View&)>& check) {
  for (const DType dtype : tested_dtypes()) {
    if (!suits(dtype)) continue;
    SCOPED_TRACE(dtype_name(dtype));
    check(Voxels::noise(dtype, usual_shape(), 1).view());
    check(uniform(dtype, usual_shape(), -2.001, is_integer(dtype) ? 2 : -2).view());
  }
}

bool any_dtype(DType /*dtype*/) {
  return true;
}

bool is_wide(DType dtype) {
  return item_size(dtype) > 2;
}

TEST(Contract, ExtremesAreOfFiniteVoxels) {
  with_spread_and_close(any_dtype, [](const View& voxels) {
    Extremes expected;
    for (const std::uint64_t key : keys_of(voxels)) {
      if (std::isfinite(value_of_key(voxels.dtype, key))) expected.add({key, key});
    }
    in_every_way([&](Arrays& arrays) {
      const Extremes found = device().extremes(arrays.place(voxels));
      EXPECT_EQ(std::pair(found.least, found.greatest),
                std::pair(expected.least, expected.greatest));
    });
  });
  EXPECT_TRUE(
      device()
          .extremes(filled(DType::float32, usual_shape(), [](const Shape&) { return NAN; }).view())
          .empty());
}

TEST(Contract, NarrowValuesAreCounted) {
  with_spread_and_close(std::not_fn(is_wide), [](const View& voxels) {
    const bool bytes = item_size(voxels.dtype) == 1;
    std::vector<Index> expected(bytes ? 256 : 65536, counters_per_value);
    for_each_position(voxels.box, [&](const Shape& at) {
      ++expected[bytes ? load<std::uint8_t>(voxels.at(at)) : load<std::uint16_t>(voxels.at(at))];
    });
    in_every_way([&](Arrays& arrays) {
      std::vector<std::uint32_t> counts(counters_per_value * expected.size(), 1);
      count_values(device(), arrays.place(voxels), counts);
      std::vector<Index> found(expected.size());
      for (std::size_t i = 0; i < counts.size(); ++i) found[i / counters_per_value] += counts[i];
      EXPECT_EQ(found, expected);
    });
  });
}

TEST(Contract, KeysAreSummedExactly) {
  with_spread_and_close(is_wide, [](const View& voxels) {
    const int low_bits = static_cast<int>(8 * item_size(voxels.dtype)) - top_bits;
    std::vector<KeySums> expected(1 << top_bits);
    for (const std::uint64_t key : keys_of(voxels)) {
      const Unsigned128 low = key % (std::uint64_t{1} << low_bits);
      expected[key >> low_bits].add({low, low * low, 0, 1});
    }
    in_every_way([&](Arrays& arrays) {
      std::vector<KeySums> found(expected.size());
      sum_keys(device(), arrays.place(voxels), found);
      const auto fields = [](const KeySums& s) {
        return std::tuple(s.sum, s.squares, s.square_carries, s.count);
      };
      EXPECT_TRUE(std::ranges::equal(found, expected, {}, fields, fields));
    });
  });
}

TEST(Contract, KeysAreCountedInRanges) {
  with_spread_and_close(is_wide, [](const View& voxels) {
    const int low_bits = static_cast<int>(8 * item_size(voxels.dtype)) - top_bits;
    const std::vector<std::uint64_t> keys = keys_of(voxels);
    std::vector<KeyRange> ranges;
    for (const std::uint64_t top :
         std::set{keys[0] >> low_bits, keys[7] >> low_bits, keys[99] >> low_bits})
      ranges.push_back(
          {top << low_bits, ((top + 1) << low_bits) - 1, low_bits - 4, 16 * std::ssize(ranges)});
    std::vector<Index> expected(16 * ranges.size());
    for (const std::uint64_t key : keys) {
      for (const KeyRange& range : ranges) {
        if (key >= range.first && key <= range.last)
          ++expected[range.offset + ((key - range.first) >> range.shift)];
      }
    }
    in_every_way([&](Arrays& arrays) {
      std::vector<Index> found(expected.size());
      count_keys(device(), arrays.place(voxels), ranges, found);
      EXPECT_EQ(found, expected);
    });
  });
}

TEST(Contract, AnyNumberOfBinsIsCounted) {
  std::vector<Binning> binnings{{{-1e300, -2.0005, -2, 0.1, 1, 1e39}, false}};
  for (const int bins : {1, 7, is_brief() ? 9000 : 100'000}) {
    Binning& even = binnings.emplace_back(Binning{{}, true});
    for (int i = 0; i <= bins; ++i) even.edges.push_back(-2.001 + 103.0 * i / bins);
  }
  with_spread_and_close(any_dtype, [&](const View& voxels) {
    for (const Binning& binning : binnings) {
      const Index size = binning.counters();
      std::vector<Index> expected(size);
      for_each_position(voxels.box, [&](const Shape& at) {
        const auto value = static_cast<double>(value_at(voxels, at));
        ++expected[std::isnan(value)
                       ? size - 1
                       : std::ranges::upper_bound(binning.edges, value) - binning.edges.begin()];
      });
      in_every_way([&](Arrays& arrays) {
        std::vector<Index> found(counters_per_value * size);
        count_bins(device(), arrays.place(voxels), binning, found);
        for (Index i = size; i < std::ssize(found); ++i) found[i % size] += found[i];
        found.resize(size);
        EXPECT_EQ(found, expected);
      });
    }
  });
}

}  // namespace
}  // namespace voxmill::test

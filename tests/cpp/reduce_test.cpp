#include "support.h"

namespace voxmill::test {
namespace {

/// The definitions, one block at a time, on sorted values.
template <class T>
T reduce_block(std::vector<T> values, BlockMethod method) {
  if (method == BlockMethod::stride) return values[0];
  std::ranges::sort(values);
  const Index count = std::ssize(values);
  if (method == BlockMethod::min) return values.front();
  if (method == BlockMethod::max) return values.back();
  if (method == BlockMethod::median) return values[(count - 1) / 2];
  if (method == BlockMethod::mode) {
    return std::ranges::max(values, {}, [&](T value) { return std::ranges::count(values, value); });
  }
  std::conditional_t<std::is_integral_v<T>, Int128, double> sum = 0;
  for (const T value : values) sum += value;
  if constexpr (std::is_integral_v<T>) {
    Int128 mean = values[0];
    mean += (sum - mean * count) / count;
    const Int128 twice_rest = 2 * (sum - mean * count);
    return static_cast<T>(twice_rest > count || (twice_rest == count && mean % 2 != 0) ? mean + 1
                                                                                       : mean);
  } else {
    return static_cast<T>(sum / static_cast<double>(count));
  }
}

template <class T>
void check(DType dtype, const Shape& factors, BlockMethod method) {
  const Shape shape{1, 2, 3, 5, 267};
  Voxels in = Voxels::noise(dtype, shape, 2);
  std::mt19937 random(3);  // NOLINT(*-random-generator-seed)
  for_each_position(Box::of(shape), [&](const Shape& at) {
    if (method == BlockMethod::mode) {
      in.at<T>(at) = static_cast<T>(random() % 3);
    } else if (std::is_floating_point_v<T>) {
      in.at<T>(at) =
          static_cast<T>(static_cast<double>(random() % 65536) / 8 - 1000);  // exact sums
    }
  });
  const Box blocks = Grid{factors}.cells(Box::of(shape));
  Voxels expected(dtype, blocks.shape());
  for_each_position(blocks, [&](const Shape& block) {
    std::vector<T> values;
    for_each_position(intersect(Grid{factors}.box(block), Box::of(shape)),
                      [&](const Shape& at) { values.push_back(in.at<T>(at)); });
    expected.at<T>(block) = reduce_block(values, method);
  });
  on_every_target([&] {
    Voxels out(dtype, blocks.shape());
    Scratch scratch;
    cpu_device().reduce(in.view(), out.view(), factors, method, scratch);
    EXPECT_TRUE(out == expected) << dtype_name(dtype) << " " << method_name(method);
    EXPECT_LE(scratch.high_water(), reduce_scratch_bytes(shape, factors));
  });
}

TEST(Reduce, EveryTargetFollowsTheDefinitions) {
  for (const DType dtype : real_dtypes) {
    for (const Shape& factors :
         {Shape{1, 1, 2, 2, 2}, {1, 1, 1, 2, 2}, {1, 1, 2, 3, 5}, {1, 1, 4, 1, 1}}) {
      for (const char* const method : {"mean", "mode", "min", "max", "median", "stride"}) {
        visit_real(dtype, [&]<class T>(T) {
          if constexpr (std::is_arithmetic_v<T>) check<T>(dtype, factors, parse_method(method));
        });
      }
    }
  }
}

}  // namespace
}  // namespace voxmill::test

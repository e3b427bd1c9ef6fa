#include "engine/computed/accumulate.h"

#include <unistd.h>

#include <numeric>

#include "engine/window.h"
#include "ops/astype/cast.h"
#include "support.h"
#include "volume/state.h"
#include "voxmill/voxmill.h"

namespace voxmill::test {
namespace {

using Method = Accumulation::Method;
constexpr std::array accumulation_methods{Method::max, Method::min, Method::sum, Method::mean};
constexpr double plus_infinity = std::numeric_limits<double>::infinity();

Chain chunked(const View& voxels, const Shape& grain) {
  return {std::make_shared<CountingSource>(voxels, grain, false), info_of(voxels)};
}

Voxels read_whole(const Chain& volume, const RunOptions& run = {}) {
  Voxels result(volume.info().dtype, volume.info().shape);
  Context context(run);
  read_window(volume, result.view(), context, "");
  return result;
}

/// The result for one line, which must be the same in every order of its values.
template <class Result, class T>
Result of_line(DType dtype, std::vector<T> line, Method method,
               std::optional<double> largest = {}) {
  const View view = View::dense(reinterpret_cast<std::byte*>(line.data()), dtype,
                                Box::of({1, 1, 1, 1, std::ssize(line)}));
  const Chain volume = accumulated(chunked(view, view.box.shape()), {axis_x, method, largest});
  EXPECT_EQ(item_size(volume.info().dtype), sizeof(Result));
  Voxels first = read_whole(volume);
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): tests are seeded
  for (int round = 0; round < 6; ++round) {
    std::ranges::shuffle(line, random);
    EXPECT_EQ(read_whole(volume), first);
  }
  return first.at<Result>({});
}

double of_doubles(std::vector<double> line, Method method, std::optional<double> largest = {}) {
  return of_line<double>(DType::float64, std::move(line), method, largest);
}

/// Accumulates one line of an array of float64 in the plainest way.
double plain_result(Voxels& values, Shape at, const Accumulation& accumulation) {
  std::vector<double> line;
  for (Index& i = at[accumulation.axis]; i < values.view().box.end[accumulation.axis]; ++i)
    line.push_back(values.at<double>(at));
  if (accumulation.method == Method::max) return std::ranges::max(line);
  if (accumulation.method == Method::min) return std::ranges::min(line);
  const double sum = std::reduce(line.begin(), line.end());
  return accumulation.method == Method::sum ? sum : sum / static_cast<double>(line.size());
}

TEST(Accumulate, EqualsPlainArithmeticForEveryTypeAxisAndMethod) {
  Voxels bytes = Voxels::noise(DType::int8, {2, 4, 8, 4, 16}, 3);
  for (const DType dtype : real_dtypes) {
    Chain input = chunked(bytes.view(), {1, 3, 3, 2, 5});
    input = input.then(make_cast(input.info(), dtype));
    Voxels values = read_whole(input.then(make_cast(input.info(), DType::float64)));
    for (int i = 0; i < 4 * rank; ++i) {
      const Accumulation accumulation{i / 4, accumulation_methods.at(i % 4)};
      const Chain result = accumulated(input, accumulation);
      Voxels found = read_whole(result.then(make_cast(result.info(), DType::float64)));
      Index wrong = 0;
      for_each_position(found.view().box, [&](const Shape& at) {
        wrong += found.at<double>(at) == plain_result(values, at, accumulation) ? 0 : 1;
      });
      EXPECT_EQ(wrong, 0) << dtype_name(dtype) << " " << i;
    }
  }
}

TEST(Accumulate, SumsKeepTheDigitsThatPlainAdditionLoses) {
  EXPECT_EQ(of_doubles({0x1p60, 1, -0x1p60, 0x1p-10}, Method::sum), 1 + 0x1p-10);
  EXPECT_EQ(of_doubles({1.5e308, 1.5e308, 1.5e308}, Method::mean), 1.5e308);
  EXPECT_EQ(of_doubles({5e-324, 5e-324}, Method::sum), 1e-323);
  EXPECT_EQ(of_line<float>(DType::float32, std::vector{0x1p30F, 3.0F, -0x1p30F}, Method::mean), 1);
  EXPECT_EQ(of_line<float>(DType::float32, std::vector(70000, 0.1F), Method::mean), 0.1F);
}

TEST(Accumulate, IntegerSumsSaturateOnlyAtTheEnd) {
  constexpr Index most = std::numeric_limits<Index>::max();
  EXPECT_EQ(of_line<Index>(DType::int64, std::vector<Index>{most, 9, -10}, Method::sum), most - 1);
  EXPECT_EQ(of_line<Index>(DType::int64, std::vector<Index>{most, most}, Method::sum), most);
}

TEST(Accumulate, NanSpreadsUnlessItIsLeftOut) {
  const double nan = std::nan("");
  for (const Method method : accumulation_methods) {
    EXPECT_TRUE(std::isnan(of_doubles({1, nan, 2}, method)));
    EXPECT_EQ(of_doubles({nan, 2, 1e9, -plus_infinity}, method, 100), 2);
    EXPECT_EQ(std::isnan(of_doubles({nan}, method, 100)), method != Method::sum);
    EXPECT_EQ(of_doubles({nan, plus_infinity}, method, plus_infinity), plus_infinity);
  }
  EXPECT_TRUE(std::isnan(of_doubles({plus_infinity, -plus_infinity}, Method::sum)));
  EXPECT_EQ(of_doubles({1, -plus_infinity}, Method::mean), -plus_infinity);
  EXPECT_FALSE(std::signbit(of_doubles({-0.0, 0.0}, Method::max)));
  EXPECT_TRUE(std::signbit(of_doubles({-0.0, 0.0}, Method::min)));
}

/// The budget that the refusal to read a volume names.
Index least_to_read(const Chain& volume) {
  try {
    read_whole(volume, {.memory = 1});
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), "too_little_memory");
    return parse_bytes(error.option().substr(std::strlen("memory=")));
  }
  return 0;
}

TEST(Accumulate, NoBitDependsOnChunksBudgetOrThreads) {
  // Its states along z take 12 MiB, which the least budget must cut into several passes.
  Voxels noise = Voxels::noise(DType::float32, {1, 1, 6, 750, 700}, 7);
  for (const int axis : spatial_axes) {
    const Accumulation sum{axis, Method::sum, 1e30};
    const Voxels whole = read_whole(
        accumulated(chunked(noise.view(), noise.view().box.shape()), sum), {.threads = 1});
    const Chain cut = accumulated(chunked(noise.view(), {1, 1, 2, 70, 90}), sum);
    const Index least = least_to_read(cut);
    EXPECT_LT(least, 10 * mebibyte);
    EXPECT_TRUE(read_whole(cut, {.threads = 4, .memory = least}) == whole);
  }
}

TEST(Accumulate, MemoryDoesNotGrowWithTheAxis) {
  const auto least = [](Index length) {
    const View none = View::dense(nullptr, DType::uint16, Box::of({1, 1, length, 512, 512}));
    return least_to_read(accumulated(chunked(none, {1, 1, 1, 512, 512}), {axis_z, Method::mean}));
  };
  EXPECT_EQ(least(5000), least(50));
}

TEST(Accumulate, WhatIsStoredWithTheInputIsNotTakenForTheResults) {
  const Path path = Path(testing::TempDir()) / fmt::format("voxmill-sum-{}.zarr", ::getpid());
  std::vector<std::uint8_t> threes(std::size_t{4} * 5 * 6, 3);
  const Volume array = asvolume({threes.data(), DType::uint8, {4, 5, 6}});
  array.write(path);
  array.write(path / "labels/cells");
  const Volume image = open(path);
  const Volume sum =
      make_volume(accumulated(chain_of(image), {.method = Accumulation::Method::sum}),
                  Volume::State::of(image).origin);
  EXPECT_EQ(image.limits({0, 1}), NumberPair(3, 3));
  EXPECT_EQ(sum.limits({0, 1}), NumberPair(12, 12));
  EXPECT_THROW(sum.statistics({.store = true}), Error);
  EXPECT_THROW(sum.write(path.native() + ".sum.zarr"), Error);
  std::filesystem::remove_all(path);
}

TEST(Accumulate, SeveralResultsTakeOnePass) {
  Voxels noise = Voxels::noise(DType::uint16, {1, 1, 20, 30, 40}, 2);
  const auto source = std::make_shared<CountingSource>(noise.view(), Shape{1, 1, 5, 10, 20}, false);
  const Chain input(source, info_of(noise.view()));
  Voxels top(DType::uint16, {1, 1, 1, 30, 40});
  Voxels side(DType::uint64, {1, 1, 20, 30, 1});
  Context context({});
  accumulate_together(input,
                      {{{axis_z, Method::max}, top.view()}, {{axis_x, Method::sum}, side.view()}},
                      context, "", "");
  EXPECT_EQ(source->decodes(), 4 * 3 * 2);
  EXPECT_TRUE(top == read_whole(accumulated(input, {axis_z, Method::max})));
  EXPECT_TRUE(side == read_whole(accumulated(input, {axis_x, Method::sum})));
  EXPECT_EQ(source->decodes(), 3 * 4 * 3 * 2);
}

}  // namespace
}  // namespace voxmill::test

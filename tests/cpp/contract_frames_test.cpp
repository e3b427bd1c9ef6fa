#include <numeric>

#include "contract.h"
#include "ops/table.h"
#include "tasks/tomography/kernels/flat_field.h"
#include "tasks/tomography/kernels/medians.h"
#include "tasks/tomography/kernels/shifts.h"

namespace voxmill::test {
namespace {

using tomography::FrameCorrection, tomography::FrameMethod, tomography::FrameWeights,
    tomography::shift_reach, tomography::shift_span;

constexpr DType single = DType::float32;

Shape frames_shape(Index count) {
  return {1, 1, count, 5, usual_shape()[axis_x]};
}

Shape pixel_of(const Shape& at) {
  return {0, 0, 0, at[axis_y], at[axis_x]};
}

TEST(Contract, FlatFieldDividesAndCounts) {
  const std::array<FrameWeights, 3> weights{{{0, {1, 0}}, {0.25, {0.5, 0.75}}, {1, {0, 2}}}};
  std::array planes{
      uniform(single, frames_shape(1), 0, 9, 1), uniform(single, frames_shape(1), 0, 9, 2),
      uniform(single, frames_shape(1), 50, 90, 3), uniform(single, frames_shape(1), 50, 90, 4)};
  for (const Index dead : {0, 17, 40}) planes[2].at<float>({0, 0, 0, 1, dead}) = 0;
  for (const DType dtype : tested_dtypes()) {
    for (const bool two_darks : {false, true}) {
      Voxels in = uniform(dtype, frames_shape(3), 0, 120);
      const FrameCorrection correction{{planes[0].view(), planes[two_darks ? 1 : 0].view()},
                                       {planes[2].view(), planes[3].view()},
                                       weights,
                                       two_darks ? std::optional(7.0F) : std::nullopt};
      const auto quotient = [&](const Shape& at) {
        const FrameWeights& w = weights.at(at[axis_z]);
        const auto pixel = [&](const View& plane) { return value_at(plane, pixel_of(at)); };
        const long double dark =
            (1 - w.dark) * pixel(correction.darks[0]) + w.dark * pixel(correction.darks[1]);
        return (value_at(in.view(), at) - dark) /
               (w.flats[0] * pixel(correction.flats[0]) + w.flats[1] * pixel(correction.flats[1]));
      };
      Index not_positive = 0;
      for_each_position(in.view().box, [&](const Shape& at) {
        not_positive += std::isfinite(quotient(at)) && quotient(at) <= 0 ? 1 : 0;
      });
      const Mapping call = [&](const Device& on, const View& from, const View& to) {
        const auto found = divide_by_flats(on, from, to, correction);
        EXPECT_EQ(found.not_finite, 3);
        EXPECT_EQ(found.not_positive, not_positive);
      };
      expect_mapping(
          in.view(), single, in.view().box, call,
          [&](const Shape& at) {
            return two_darks && !std::isfinite(quotient(at)) ? 7 : quotient(at);
          },
          1e-6);
    }
  }
}

TEST(Contract, MinusLogClips) {
  for (Voxels in :
       {uniform(single, usual_shape(), -1, 12), Voxels::noise(single, usual_shape(), 1)}) {
    const auto expected = [&](const Shape& at) {
      return -std::log(std::clamp(value_at(in.view(), at), 1e-6L, 10.0L));
    };
    const Chain source(std::make_shared<CountingSource>(in.view(), ones, true), info_of(in.view()));
    const StepPtr step =
        operation_named("minus_log").make()->apply({source, "in", {}}).steps().back();
    const Mapping call = [&](const Device& on, const View& from, const View& to) {
      Scratch scratch;
      step->apply(from, to, on, scratch);
    };
    expect_mapping(in.view(), single, in.view().box, call, expected, 1e-6);
  }
}

TEST(Contract, FramesBecomeTheirMeanOrMedian) {
  for (const Index count : {1, 4, 7}) {
    Voxels in = uniform(single, frames_shape(count), -9, 9);
    in.at<float>({0, 0, count - 1, 2, 3}) = std::nanf("");
    for (const FrameMethod method : {FrameMethod::mean, FrameMethod::median}) {
      const auto expected = [&](Shape at) {
        std::vector<long double> values;
        for (at[axis_z] = 0; at[axis_z] < count; ++at[axis_z])
          values.push_back(value_at(in.view(), at));
        const long double mean = std::reduce(values.begin(), values.end()) / count;
        if (method == FrameMethod::mean || std::isnan(mean)) return mean;
        std::ranges::sort(values);
        return (values[(count - 1) / 2] + values[count / 2]) / 2;
      };
      const Mapping call = [&](const Device& on, const View& from, const View& to) {
        Scratch scratch;
        reduce_frames(on, from, to, method, scratch);
      };
      expect_mapping(in.view(), single, Box::of(frames_shape(1)), call, expected, 1e-7);
    }
  }
}

/// The pixel at (y, x) of the frame of `at`, with edges that repeat.
long double edged(const View& frames, const Shape& at, Index y, Index x) {
  return value_at(frames, {0, 0, at[axis_z], std::clamp<Index>(y, 0, frames.box.end[axis_y] - 1),
                           std::clamp<Index>(x, 0, frames.box.end[axis_x] - 1)});
}

TEST(Contract, HotPixelsBecomeTheirMedian) {
  Voxels in = uniform(single, frames_shape(2), 0, 1);
  in.at<float>({0, 0, 1, 2, 3}) = std::nanf("");
  const auto expected = [&](const Shape& at) {
    const long double centre = value_at(in.view(), at);
    if (std::isnan(centre)) return centre;
    std::vector<long double> near;
    for (Index i = 0; i < 9; ++i) {
      const long double value =
          edged(in.view(), at, at[axis_y] + i / 3 - 1, at[axis_x] + i % 3 - 1);
      near.push_back(std::isnan(value) ? centre : value);
    }
    std::ranges::sort(near);
    return centre >= near[4] + 0.25 ? near[4] : centre;
  };
  for (const Box& box : {in.view().box, Box{{0, 0, 1, 1, 2}, {1, 1, 2, 4, 37}}}) {
    Index hot = 0;
    for_each_position(
        box, [&](const Shape& at) { hot += expected(at) < value_at(in.view(), at) ? 1 : 0; });
    EXPECT_GT(hot, 5);
    const Mapping call = [&](const Device& on, const View& from, const View& to) {
      EXPECT_EQ(tomography::remove_hot_pixels(on, from, to, 0.25), hot);
    };
    expect_mapping(in.view(), single, box, call, expected);
  }
}

TEST(Contract, ShiftsAreCorrelated) {
  Voxels tile = uniform(single, {1, 1, 1, 3, 19}, -1, 1, 1);
  Voxels image = uniform(single, {1, 1, 1, 3 + 2 * shift_reach, 19 + 2 * shift_reach}, -1, 1, 2);
  in_every_way([&](Arrays& arrays) {
    Voxels sums(DType::float64, {1, 1, 1, shift_span, shift_span});
    tomography::correlate_shifts(device(), arrays.place(tile.view()), arrays.place(image.view()),
                                 {&sums.at<double>({}), shift_span * shift_span});
    const auto expected = [&](const Shape& shift) {
      long double sum = 0;
      for_each_position(tile.view().box, [&](const Shape& at) {
        sum += value_at(tile.view(), at) *
               edged(image.view(), at, at[axis_y] + shift[axis_y], at[axis_x] + shift[axis_x]);
      });
      return sum;
    };
    expect_near(sums.view(), expected, 1e-6);
  });
}

TEST(Contract, WarpingSamplesBilinearly) {
  Voxels in = uniform(single, {1, 1, 1, 12, 45}, 0, 1);
  const auto shift = [](double y, double x) {
    return std::array{0.2 * y - 0.05 * x, 0.1 * x - 2.3};
  };
  std::vector<std::array<float, 2>> shifts;
  for (const double y : {2, 8}) {
    for (const double x : {5, 20, 35})
      shifts.push_back({static_cast<float>(shift(y, x)[0]), static_cast<float>(shift(y, x)[1])});
  }
  const auto expected = [&](const Shape& at) {
    const auto [dy, dx] = shift(static_cast<double>(at[axis_y]), static_cast<double>(at[axis_x]));
    const auto row = [&, across = dx](Index y) {
      const Index x = at[axis_x] + std::llround(std::floor(across));
      return std::lerp(edged(in.view(), at, y, x), edged(in.view(), at, y, x + 1),
                       across - std::floor(across));
    };
    const Index y = at[axis_y] + std::llround(std::floor(dy));
    return std::lerp(row(y), row(y + 1), dy - std::floor(dy));
  };
  const Mapping call = [&](const Device& on, const View& from, const View& to) {
    Scratch scratch;
    tomography::warp_frame(on, from, {{2, 2, 6}, {3, 5, 15}, shifts}, to, scratch);
  };
  expect_mapping(in.view(), single, {{0, 0, 0, 1, 2}, {1, 1, 1, 12, 45}}, call, expected, 1e-5);
}

}  // namespace
}  // namespace voxmill::test

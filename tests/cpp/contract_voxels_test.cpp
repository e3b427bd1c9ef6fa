#include <numeric>

#include "contract.h"
#include "ops/normalize/curve.h"
#include "ops/resample/resample.h"
#include "tasks/match/kernels/sampling.h"

namespace voxmill::test {
namespace {

TEST(Contract, CopiesTakeAnyStrides) {
  for (const DType dtype : {DType::uint8, DType::float16, DType::int32, DType::float64,
                            DType::complex64, DType::complex128}) {
    Voxels in = Voxels::noise(dtype, {2, 1, 3, 5, 37}, 1);
    const auto turned = [](const View& view) {
      View last = view.sub(view.box.with(axis_x, {36, 37})).restrided(view.box, view.strides);
      last.strides[axis_x] *= -1;
      return last.permuted({2, 1, 0, 4, 3});
    };
    expect_mapping(in.view(), dtype, turned(in.view()).box,
                   [&](const Device& /*device*/, const View& from, const View& to) {
                     copy(turned(from), to);
                   });
    expect_mapping(in.view(), dtype, in.view().box,
                   [&](const Device& /*device*/, const View& from, const View& to) {
                     copy(turned(from), turned(to));
                   });
  }
}

TEST(Contract, ArraysLargerThanThePinnedMemoryArriveWhole) {
  const Accelerator* const accelerator = device().accelerator();
  if (accelerator == nullptr) GTEST_SKIP() << "the CPU has no pinned memory";
  for (const Shape& shape : {Shape{1, 1, 1, 1, 2'700'001}, {1, 3, 7, 301, 401}}) {
    Voxels in = Voxels::noise(DType::uint16, shape, 1);
    Voxels out(DType::uint16, shape);
    const Resident there = accelerator->allocate(DType::uint16, Box::of(shape));
    copy(in.view(), there.view);
    copy(there.view, out.view());
    EXPECT_TRUE(in == out);
  }
}

TEST(Contract, OffsetsHave64Bits) {
  const Box wide = Box::of({1, 1, 1, 2, 2 * gibibyte + 64});
  const Accelerator* const accelerator = device().accelerator();
  if (accelerator == nullptr ||
      std::min(accelerator->facts().largest_buffer, accelerator->free_bytes()) < wide.size())
    GTEST_SKIP() << "the device has no buffers of 4 GiB";
  const Resident there = accelerator->allocate(DType::uint8, wide);
  const View ends = there.view.sub(wide.with(axis_x, {wide.end[axis_x] - 40, wide.end[axis_x]}));
  Voxels in = Voxels::noise(DType::uint8, ends.box.shape(), 1);
  Voxels out(DType::float32, ends.box.shape());
  copy(in.view(), ends);
  device().convert(ends, out.view());
  expect_near(out.view(), [&](const Shape& at) { return value_at(in.view(), at); }, 0);
  const Box last_row = ends.box.with(axis_y, {1, 2});
  Voxels row(DType::uint8, last_row.shape());
  copy(ends.sub(last_row), row.view());
  expect_near(
      row.view(), [&](const Shape& at) { return value_at(in.view(), {0, 0, 0, 1, at[axis_x]}); },
      0);
}

TEST(Contract, CastsFollowTheScalarRule) {
  const Shape shape = usual_shape();
  for (const DType from : tested_dtypes()) {
    Voxels in = Voxels::noise(from, shape, 1);
    const Box row = in.view().box.with(axis_y, {0, 1});
    const auto halves = [&](const Shape& at) {
      return static_cast<double>(row.offset(at) - 60) / 2;
    };
    copy(filled(from, row.shape(), halves).view(), in.view().sub(row));
    for (const DType to : real_dtypes) {
      SCOPED_TRACE(testing::Message() << dtype_name(from) << " to " << dtype_name(to));
      const auto rule = visit_real(from, [to]<class From>(From) {
        return visit_real(to, []<class To>(To) {
          return +[](const std::byte* voxel) -> long double {
            return number(cast_voxel<To>(load<From>(voxel)));
          };
        });
      });
      expect_mapping(in.view(), to, Box::of(shape), &Device::convert,
                     [&](const Shape& at) { return rule(in.view().at(at)); });
    }
  }
}

long double normalized(long double x, const Normalization& n) {
  if (std::isnan(x)) return x;
  const long double u =
      n.high > n.low ? (x - n.low) / (static_cast<long double>(n.high) - n.low) : 0;
  return n.first + (n.last - n.first) *
                       std::min<long double>(std::pow(std::max(u, 0.0L), n.gamma), n.ceiling);
}

TEST(Contract, NormalisationIsWithinAMillionth) {
  for (const DType dtype : tested_dtypes()) {
    for (const Normalization& n :
         {Normalization{3, 100}, {-0.1, 90, 0.7, 4, -1, 2}, {5, 5}, {-1e300, 1e300, 2}}) {
      SCOPED_TRACE(testing::Message() << dtype_name(dtype) << " from " << n.low);
      const Mapping call = [&](const Device& on, const View& from, const View& to) {
        apply_curve(on, from, to, n);
      };
      Voxels in = uniform(dtype, usual_shape(), -20, 140);
      expect_mapping(
          in.view(), DType::float32, in.view().box, call,
          [&](const Shape& at) { return normalized(value_at(in.view(), at), n); }, 1e-6);
      if (!is_brief())
        expect_mapping(Voxels::noise(dtype, usual_shape(), 1).view(), DType::float32, in.view().box,
                       call);
    }
  }
}

/// Reduces the sorted values of one block by the definition of the method.
long double reduced(std::vector<long double> values, BlockMethod method, bool rounds) {
  if (method == BlockMethod::stride) return values[0];
  std::ranges::sort(values);
  const Index count = std::ssize(values);
  if (method == BlockMethod::min) return values.front();
  if (method == BlockMethod::max) return values.back();
  if (method == BlockMethod::median) return values[(count - 1) / 2];
  if (method == BlockMethod::mode)
    return std::ranges::max(values, {},
                            [&](long double value) { return std::ranges::count(values, value); });
  if (!rounds) return std::reduce(values.begin(), values.end()) / count;
  Int128 above = 0;
  for (const long double value : values)
    above += static_cast<Int128>(value) - static_cast<Int128>(values[0]);
  const Int128 floor = static_cast<Int128>(values[0]) + above / count;
  const Int128 twice_rest = 2 * (above % count);
  return static_cast<long double>(
      twice_rest > count || (twice_rest == count && floor % 2 != 0) ? floor + 1 : floor);
}

void check_blocks(DType dtype, const Shape& factors, BlockMethod method) {
  const Shape shape = usual_shape();
  const Box blocks = Grid{factors}.cells(Box::of(shape));
  const Mapping call = [&](const Device& on, const View& from, const View& to) {
    Scratch scratch;
    on.reduce(from, to, factors, method, scratch);
    EXPECT_LE(scratch.high_water(), reduce_scratch_bytes(shape, factors));
  };
  const bool floats = dtype_kind(dtype) == 'f';
  Voxels in = Voxels::noise(dtype, shape, 2);
  if (floats && !is_brief()) expect_mapping(in.view(), dtype, blocks, call);
  if (floats) in = uniform(dtype, shape, -1000, 7000);
  if (method == BlockMethod::mode)
    cpu_device().convert(uniform(DType::int8, shape, -1, 2).view(), in.view());
  const auto expected = [&](const Shape& block) {
    std::vector<long double> values;
    for_each_position(intersect(Grid{factors}.box(block), Box::of(shape)),
                      [&](const Shape& at) { values.push_back(value_at(in.view(), at)); });
    return reduced(values, method, !floats);
  };
  const double rounding = dtype == DType::float16   ? 0x1p-11
                          : dtype == DType::float32 ? 0x1p-24
                                                    : 1e-12;
  expect_mapping(in.view(), dtype, blocks, call, expected,
                 floats && method == BlockMethod::mean ? rounding : 0);
}

TEST(Contract, BlocksFollowTheDefinitions) {
  for (const DType dtype : tested_dtypes()) {
    for (const Shape& factors :
         {Shape{1, 1, 2, 3, 5}, {1, 1, 2, 2, 2}, {1, 1, 1, 2, 2}, {1, 1, 4, 1, 1}}) {
      for (const char* const method : {"mean", "mode", "min", "max", "median", "stride"}) {
        SCOPED_TRACE(testing::Message() << dtype_name(dtype) << " " << method);
        check_blocks(dtype, factors, parse_method(method));
      }
      if (is_brief()) break;
    }
  }
}

TEST(Contract, LargeBlocksHaveModes) {
  check_blocks(DType::int16, {1, 1, 3, 5, 40}, BlockMethod::mode);
}

TEST(Contract, ComplexBlocksHaveMeans) {
  Voxels parts = uniform(DType::float32, {1, 1, 3, 4, 2 * 21}, -5, 5);
  const View in = View::dense(parts.view().data, DType::complex64, Box::of({1, 1, 3, 4, 21}));
  expect_mapping(in, in.dtype, Box::of({1, 1, 2, 2, 11}),
                 [](const Device& on, const View& from, const View& to) {
                   Scratch scratch;
                   on.reduce(from, to, {1, 1, 2, 2, 2}, BlockMethod::mean, scratch);
                 });
}

TEST(Contract, ResamplingSumsItsTaps) {
  const Shape shape{1, 2, 6, 7, is_brief() ? 19 : 301};
  for (const auto& [dtype, method] : {std::pair(DType::uint16, Interpolation::nearest),
                                      {DType::complex128, Interpolation::nearest},
                                      {DType::float32, Interpolation::cubic},
                                      {DType::float64, Interpolation::linear}}) {
    Voxels in = is_complex(dtype) ? Voxels::noise(dtype, shape, 1) : uniform(dtype, shape, 0, 1e3);
    for (const int axis : {axis_z, axis_y, axis_x}) {
      for (const Index length : {shape[axis] * 2 / 3, shape[axis] + 3}) {
        const Zoom zoom(shape[axis], length, method, true);
        const Taps& taps = zoom.taps();
        const Box box = Box::of(shape).with(axis, {1, length});
        const auto sum = [&, rest = std::ref(in)](Shape at) {
          const Index j = at[axis];
          const auto tap = [&](Index k) {
            at[axis] = taps.positions[k * length + j];
            return value_at(rest.get().view(), at);
          };
          long double value = tap(0);
          for (Index k = 1; k < taps.width; ++k)
            value += taps.weights[k * length + j] * (tap(k) - tap(0));
          return value;
        };
        const Mapping call = [&](const Device& on, const View& from, const View& to) {
          Scratch scratch;
          resample_axis(on, from, to, axis, taps, scratch);
        };
        const View from = in.view().sub(box.with(axis, zoom.input_range(box.range(axis))));
        if (is_complex(dtype)) expect_mapping(from, dtype, box, call);
        if (!is_complex(dtype))
          expect_mapping(from, dtype, box, call, sum, dtype == DType::float32 ? 1e-4 : 1e-12);
      }
    }
  }
}

/// Evaluates a B-spline that is centred on 0, by the recursion of Cox and de Boor.
double b_spline(int order, double x) {
  if (order == 0) return x >= -0.5 && x < 0.5 ? 1 : 0;
  const double half = (order + 1) / 2.0;
  return ((half + x) * b_spline(order - 1, x + 0.5) + (half - x) * b_spline(order - 1, x - 0.5)) /
         order;
}

TEST(Contract, SplinesAreSampledWhereTheMapSays) {
  for (int order = 0; order <= 5; order += is_brief() ? 3 : 1) {
    for (const auto& [type, depth] :
         {std::pair(DType::float32, 13), {DType::float64, 13}, {DType::float32, 1}}) {
      const bool flat = depth == 1;
      const matching::AffineMap map{{0.81, -0.6, 0.05, 0.6, 0.81, 0, flat ? 0 : 0.1, 0, 0.93},
                                    {1.31, -1.73, flat ? 0 : 0.41}};
      Voxels coefficients = uniform(type, {1, 1, depth, 14, 15}, -1, 1);
      const View spline = coefficients.view().moved_to({0, 0, flat ? 0 : -4, -5, -4});
      const auto sum = [&](const Shape& at) {
        std::array<std::vector<double>, 3> weights;
        for (int i = 0; i < 3; ++i) {
          double place = map.offset[i];
          for (int j = 0; j < 3; ++j)
            place += map.matrix[3 * i + j] * static_cast<double>(at[axis_x - j]);
          const Range range = spline.box.range(axis_x - i);
          for (Index k = range.begin; k < range.end; ++k)
            weights[i].push_back(flat && i == 2 ? 1
                                                : b_spline(order, place - static_cast<double>(k)));
          const bool outside = place - (order + 1) / 2.0 < static_cast<double>(range.begin - 1) ||
                               place + (order + 1) / 2.0 >= static_cast<double>(range.end);
          if (outside && !(flat && i == 2)) return 0.0L;
        }
        long double value = 0;
        for_each_position(coefficients.view().box, [&](const Shape& k) {
          const double weight =
              weights[0][k[axis_x]] * weights[1][k[axis_y]] * weights[2][k[axis_z]];
          if (weight != 0) value += weight * value_at(coefficients.view(), k);
        });
        return value;
      };
      expect_mapping(
          spline, type, {{0, 0, 0, 1, 2}, {1, 1, flat ? 1 : 3, 5, 13}},
          [&](const Device& on, const View& from, const View& to) {
            sample_spline(on, from, order, map, to, nullptr);
          },
          sum, type == DType::float32 ? 1e-6 : 1e-13);
    }
  }
}

}  // namespace
}  // namespace voxmill::test

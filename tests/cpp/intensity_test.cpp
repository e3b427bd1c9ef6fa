// Every instruction set gives the same bits. That those are the right ones is tested from Python.

#include <sys/mman.h>

#include "ops/resample/resample.h"
#include "support.h"
#include "voxmill/voxmill.h"

namespace voxmill::test {
namespace {

Volume wrap(Voxels& voxels) {
  const View view = voxels.view();
  const Shape shape = view.box.shape();
  return asvolume({view.data, view.dtype, {shape.begin(), shape.end()}});
}

/// The bytes of a volume, with all NaNs alike.
std::vector<std::uint64_t> volume_keys(const Volume& volume) {
  const std::vector<Index> shape = volume.shape();
  std::vector<double> values(shape.end()[-3] * shape.end()[-2] * shape.back());
  volume.astype(DType::float64).read({values.data(), DType::float64, shape});
  std::vector<std::uint64_t> keys;
  for (const double value : values) keys.push_back(to_key(value));
  return keys;
}

template <class Compute>
void expect_alike_on_every_target(const Compute& compute) {
  const auto best = compute();
  on_every_target([&] { EXPECT_TRUE(compute() == best); });
}

TEST(Intensity, StepsAgreeOnEveryTarget) {
  for (const DType dtype : real_dtypes) {
    SCOPED_TRACE(dtype_name(dtype));
    Voxels voxels = Voxels::noise(dtype, {1, 1, 5, 9, 77}, 4);
    const Volume volume = wrap(voxels);
    for (const double gamma : {1.0, 0.7}) {
      expect_alike_on_every_target([&] {
        return volume_keys(volume.normalize(
            {.limits = {{-0.1, 90}}, .gamma = gamma, .ceiling = {}, .to = {-1, 2}}));
      });
    }
    if (dtype == DType::boolean) continue;
    for (const char* const method : {"nearest", "linear", "cubic"}) {
      expect_alike_on_every_target(
          [&] { return volume_keys(volume.resample({.shape = {11, 4, 53}, .method = method})); });
    }
  }
}

TEST(Intensity, FlatFieldAgreesOnEveryTarget) {
  const auto frames = [](Voxels& voxels) {
    return asvolume({voxels.view().data, voxels.view().dtype, {5, 61, 77}});
  };
  Voxels flats = Voxels::noise(DType::uint16, {1, 1, 5, 61, 77}, 1);
  Voxels darks = Voxels::noise(DType::uint8, {1, 1, 5, 61, 77}, 2);
  for (const DType dtype : real_dtypes) {
    SCOPED_TRACE(dtype_name(dtype));
    Voxels radios = Voxels::noise(dtype, {1, 1, 5, 61, 77}, 1);
    for (const FlatFieldOptions& options :
         {FlatFieldOptions{.nan_value = {}, .hot_pixels = 0.1},
          {.distortion = true, .double_flat = true, .minus_log = true}}) {
      expect_alike_on_every_target([&] {
        const FlatField correction({{frames(flats), 0}, {frames(flats).crop({{'z', {1, 5}}}), 3}},
                                   {{frames(darks), 1}, {frames(darks).crop({{'z', {0, 1}}}), 9}},
                                   options);
        return volume_keys(correction(frames(radios)));
      });
    }
  }
}

TEST(Intensity, ResamplingAWindowReadsNothingBeforeIt) {
  constexpr Index guard = 64 * kibibyte;
  const Buffer memory(32 * mebibyte);  // whole pages, under AddressSanitizer too
  ASSERT_EQ(::mprotect(memory.bytes().data(), guard, PROT_NONE), 0);
  const Zoom zoom(1000, 600, Interpolation::cubic, true);
  const Box window = Box::of(ones).with(axis_x, {300, 321});
  for (const DType dtype : {DType::float32, DType::float64}) {
    const View in = View::dense(&memory.bytes()[guard], dtype,
                                window.with(axis_x, zoom.input_range(window.range(axis_x))));
    on_every_target([&] {
      Voxels out = Voxels::noise(dtype, window.shape(), 1);
      Scratch scratch;
      resample_axis(cpu_device(), in, out.view().moved_to(window.begin), axis_x, zoom.taps(),
                    scratch);
      EXPECT_TRUE(is_filled(out.view(), Voxel{}));
    });
  }
}

TEST(Intensity, MeasurementsAgreeOnEveryTarget) {
  for (const DType dtype : real_dtypes) {
    SCOPED_TRACE(dtype_name(dtype));
    Voxels voxels = Voxels::noise(dtype, {1, 1, 1, 30, 333}, 4);
    const Volume volume = wrap(voxels);
    const Statistics statistics = volume.statistics();
    on_every_target(
        [&] { EXPECT_EQ(volume.limits({0, 1}), std::pair(statistics.min, statistics.max)); });
    expect_alike_on_every_target([&] { return volume.histogram({.range = {{-2, 2}}}).counts; });
  }
}

}  // namespace
}  // namespace voxmill::test

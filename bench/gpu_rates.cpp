// The rate of each kernel against that of the device's own copy. Rates count bytes read and
// written.
//
//   voxmill_gpu_rates DEVICE [MEGAVOXELS]

#include <random>

#include "base/error.h"
#include "device/accelerator.h"
#include "device/devices.h"
#include "ops/normalize/curve.h"
#include "ops/resample/resample.h"
#include "ops/resample/taps.h"
#include "ops/table.h"
#include "statistics/kernels/counting.h"
#include "tasks/match/kernels/sampling.h"
#include "tasks/tomography/kernels/flat_field.h"
#include "tasks/tomography/kernels/medians.h"

namespace voxmill {
namespace {

class Rates {
 public:
  Rates(const Accelerator& device, Index megavoxels)
      : device_(device), shape_{1, 1, 4 * megavoxels, 512, 512} {
    std::mt19937 random(1);  // NOLINT(*-random-generator-seed)
    std::vector<float> values(product(shape_));
    for (float& value : values) value = std::normal_distribution<float>(2000, 300)(random);
    const View host =
        View::dense(reinterpret_cast<std::byte*>(values.data()), DType::float32, Box::of(shape_));
    floats_ = array(DType::float32, shape_);
    words_ = array(DType::uint16, shape_);
    out_ = array(DType::float32, shape_);
    device.convert(host, words_);
    copy(host, floats_);
    copy_rate_ = 2 * static_cast<double>(out_.byte_count()) /
                 seconds_of("copy on the device", [&] { copy(floats_, out_); });
    fmt::print("{:<28}{:>9.0f} GB/s\n", "the driver's copy", copy_rate_ / 1e9);
    const double moved = static_cast<double>(host.byte_count()) / 1e9;
    fmt::print("{:<28}{:>9.1f} GB/s on one thread\n", "to the device",
               moved / seconds_of("copy to the device", [&] { copy(host, out_); }));
    fmt::print("{:<28}{:>9.1f} GB/s on one thread\n", "from the device",
               moved / seconds_of("copy from the device", [&] { copy(out_, host); }));
  }

  void print_streaming() {
    const Box cropped = out_.box.with(axis_x, {0, 511});
    row("crop, float32", "copy_words", 8, [&] { copy(floats_.sub(cropped), out_.sub(cropped)); });
    row("cast, uint16 to float32", "convert", 6, [&] { device_.convert(words_, out_); });
    row("cast, float32 to uint16", "convert", 6, [&] { device_.convert(floats_, words_); });
    for (const View& in : {words_, floats_}) {
      const auto name = [&](std::string_view call) {
        return fmt::format("{}, {}", call, dtype_name(in.dtype));
      };
      const auto size = static_cast<double>(item_size(in.dtype));
      row(name("normalize"), "normalize_voxels", size + 4,
          [&] { apply_curve(device_, in, out_, {0, 4000}); });
      row(name("with gamma"), "normalize_voxels", size + 4,
          [&] { apply_curve(device_, in, out_, {0, 4000, 0.7}); });
      row(name("min-max"), "extremes", size, [&] { device_.extremes(in); });
      const View half = array(in.dtype, {1, 1, shape_[axis_z] / 2, 256, 256});
      row(name("mean of 2 x 2 x 2"), "block_mean", size * 9 / 8,
          [&] { device_.reduce(in, half, {1, 1, 2, 2, 2}, BlockMethod::mean, scratch_); });
    }
    const auto plane = [&](Index z) { return floats_.sub(floats_.box.with(axis_z, {z, z + 1})); };
    const std::vector<tomography::FrameWeights> weights(shape_[axis_z], {0, {0.5, 0.5}});
    row("flat-field, uint16", "flat_field", 6, [&] {
      tomography::divide_by_flats(device_, words_, out_,
                                  {{plane(0), plane(0)}, {plane(1), plane(2)}, weights});
    });
    const Chain floats(nullptr, {.shape = shape_, .dtype = DType::float32});
    const StepPtr logarithm =
        operation_named("minus_log").make()->apply({floats, "floats", {}}).steps().back();
    row("minus log", "minus_log", 8, [&] { logarithm->apply(floats_, out_, device_, scratch_); });
    for (const int axis : {axis_z, axis_x}) {
      const Zoom zoom(shape_[axis], shape_[axis] - 1, Interpolation::linear, false);
      const View to = out_.sub(out_.box.with(axis, {0, shape_[axis] - 1}));
      row(fmt::format("resample along {}", axis_names[axis]), "resample", 8,
          [&] { resample_axis(device_, floats_, to, axis, zoom.taps(), scratch_); });
    }
  }

  void print_others() {
    target_ = 0;
    Binning binning{{}, true};
    for (int i = 0; i <= 256; ++i) binning.edges.push_back(16.0 * i);
    std::vector<Index> bins(counters_per_value * binning.counters());
    std::vector<std::uint32_t> values(counters_per_value << 16);
    std::vector<KeySums> sums(1 << top_bits);
    row("histogram, uint16", "count_values", 2, [&] { count_values(device_, words_, values); });
    row("histogram, float32", "count_bins", 4,
        [&] { count_bins(device_, floats_, binning, bins); });
    row("exact moments, float32", "sum_keys", 4, [&] { sum_keys(device_, floats_, sums); });
    row("hot pixels", "remove_hot_pixels", 8,
        [&] { tomography::remove_hot_pixels(device_, floats_, out_, 900); });
    const View half = array(DType::uint16, {1, 1, shape_[axis_z] / 2, 256, 256});
    row("mode of 2 x 2 x 2", "block_rank", 2.25,
        [&] { device_.reduce(words_, half, {1, 1, 2, 2, 2}, BlockMethod::mode, scratch_); });
    const matching::AffineMap turn{{0.8, -0.6, 0, 0.6, 0.8, 0, 0, 0, 1}, {200, -100, 0}};
    row("rigid transform, cubic", "transform", 8,
        [&] { sample_spline(device_, floats_, 3, turn, out_, nullptr); });
  }

 private:
  View array(DType dtype, const Shape& shape) {
    return arrays_.emplace_back(device_.allocate(dtype, Box::of(shape))).view;
  }

  /// The shortest time of six rounds, from launch to end.
  static double seconds_of(const std::string& entry, const std::function<void()>& call) {
    double least = std::numeric_limits<double>::infinity();
    for (int round = 0; round < 6; ++round) {
      Timings timings;
      const Timings::Scope timed(&timings);
      call();
      least = std::min(least, timings.entries().at(entry).seconds);
    }
    return least;
  }

  void row(std::string_view name, const std::string& kernel, double voxel_bytes,
           const std::function<void()>& call) const {
    const double rate =
        voxel_bytes * static_cast<double>(product(shape_)) / seconds_of(kernel, call);
    const double share = 100 * rate / copy_rate_;
    fmt::print("{:<28}{:>9.0f} GB/s{:>6.0f}%{}\n", name, rate / 1e9, share,
               share < target_ ? "   MISSED the target of 70%" : "");
  }

  const Accelerator& device_;
  Shape shape_;
  std::vector<Resident> arrays_;
  View floats_;
  View words_;
  View out_;
  Scratch scratch_;
  double copy_rate_ = 1;
  double target_ = 70;
};

}  // namespace
}  // namespace voxmill

int main(int argc, char** argv) {
  using namespace voxmill;
  try {
    const Accelerator* const device = find_devices(argc > 1 ? argv[1] : "cuda")[0]->accelerator();
    if (device == nullptr) fail(ErrorKind::invalid_argument, "name a device of CUDA or of OpenCL.");
    const Index fitting =
        std::min(device->free_bytes() / 16, device->facts().largest_buffer / 4) / mebibyte;
    const Index most = device->facts().shares_memory ? 8 : 512;
    Rates rates(*device, argc > 2 ? std::stol(argv[2]) : std::clamp<Index>(fitting, 1, most));
    rates.print_streaming();
    rates.print_others();
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}

#include "device/gpu/gpu.h"
#include "tasks/tomography/kernels/flat_field.h"
#include "tasks/tomography/kernels/medians.h"
#include "tasks/tomography/kernels/shifts.h"

namespace voxmill::tomography {
namespace {

/// The first and the last position of `box`, counted from `origin`.
std::array<Shape, 2> corners(const Box& box, const Shape& origin) {
  std::array<Shape, 2> ends{};
  for (int axis = 0; axis < rank; ++axis) {
    ends[0][axis] = box.begin[axis] - origin[axis];
    ends[1][axis] = box.end[axis] - 1 - origin[axis];
  }
  return ends;
}

}  // namespace

BadQuotients divide_by_flats(const Device& device, const View& from, const View& to,
                             const FrameCorrection& correction) {
  if (device.accelerator() == nullptr) return divide_by_flats_on_cpu(from, to, correction);
  require_real(from.dtype);
  if (to.box.empty()) return {};
  gpu::Call call(gpu::lane_of(device));
  View in = call.in(from);
  View out = call.out(to);
  const auto bring = [&](const std::array<View, 2>& given) {
    std::array<View, 2> planes{call.in(given[0])};
    planes[1] = given[1].data == given[0].data ? planes[0] : call.in(given[1]);
    for (View& plane : planes) plane = plane.restrided(to.box, {0, 0, 0, plane.strides[axis_y], 4});
    return planes;
  };
  std::array<View, 2> darks = bring(correction.darks);
  std::array<View, 2> flats = bring(correction.flats);
  View weights = gpu::along(call.table(correction.weights.first(to.box.extent(axis_z))), axis_z,
                            sizeof(FrameWeights), to.box);
  gpu::merge_axes({&in, &out, &darks[0], &darks[1], &flats[0], &flats[1], &weights});
  const auto [not_finite, not_positive] = call.run_summing(
      {{"flat_field", from.dtype}, "flat_field"}, call.sweep(out.box.shape()), in, out, darks[0],
      darks[1], flats[0], flats[1], weights, Index{darks[0].data != darks[1].data},
      Index{correction.nan_value.has_value()}, correction.nan_value.value_or(0));
  call.finish();
  return {.not_finite = std::llround(not_finite), .not_positive = std::llround(not_positive)};
}

void reduce_frames(const Device& device, const View& from, const View& to, FrameMethod method,
                   Scratch& scratch) {
  if (device.accelerator() == nullptr) {
    reduce_frames_on_cpu(from, to, method, scratch);
    return;
  }
  if (to.box.empty()) return;
  gpu::Call call(gpu::lane_of(device));
  const View in = call.in(from.sub(to.box.with(axis_z, from.box.range(axis_z))));
  const View out = call.out(to);
  call.run({{"frame_median"}, method == FrameMethod::mean ? "block_mean" : "median_of_frames"},
           call.sweep(out.box.shape()), in, out, in.box.shape(),
           Shape{1, 1, in.box.extent(axis_z), 1, 1});
  call.finish();
}

Index remove_hot_pixels(const Device& device, const View& from, const View& to, float threshold) {
  if (device.accelerator() == nullptr) return remove_hot_pixels_on_cpu(from, to, threshold);
  if (to.box.empty()) return 0;
  Box near = to.box;
  for (const int axis : {axis_y, axis_x})
    near = near.with(axis, {near.begin[axis] - 1, near.end[axis] + 1});
  near = intersect(near, from.box);
  gpu::Call call(gpu::lane_of(device));
  const View in = call.in(from.sub(near)).sub(to.box);
  const auto [first, last] = corners(near, to.box.begin);
  const auto sums =
      call.run_summing({{"hot_pixels"}, "remove_hot_pixels"}, call.sweep(to.box.shape()), in,
                       call.out(to), first, last, threshold);
  call.finish();
  return std::llround(sums[0]);
}

void correlate_shifts(const Device& device, const View& tile, const View& image,
                      std::span<double> sums) {
  if (device.accelerator() == nullptr) {
    correlate_shifts_on_cpu(tile, image, sums);
    return;
  }
  gpu::Call call(gpu::lane_of(device));
  const Box shifts = Box::of({1, 1, 1, shift_span, shift_span});
  const View out =
      call.out(View::dense(std::as_writable_bytes(sums).data(), DType::float64, shifts));
  const View small = call.in(tile);
  call.launch({{"shifts"}, "correlate_shifts"}, shifts.size(), small, call.in(image),
              tile.box.shape(), shift_span, out);
  call.finish();
}

void warp_frame(const Device& device, const View& from, const ShiftField& field, const View& to,
                Scratch& scratch) {
  if (device.accelerator() == nullptr) {
    warp_frame_on_cpu(from, field, to, scratch);
    return;
  }
  if (to.box.empty()) return;
  gpu::Call call(gpu::lane_of(device));
  const View in = call.in(from);
  const View out = call.out(to);
  const auto [first, last] = corners(from.box, {});
  call.run({{"shifts"}, "warp_frame"}, call.sweep(to.box.shape()), in, out, first, last,
           to.box.begin, call.table(field.shifts.first(field.rows.count * field.columns.count)),
           field.rows, field.columns, shift_bias);
  call.finish();
}

}  // namespace voxmill::tomography

// The calls that make voxels of voxels.

#include "device/gpu/gpu.h"

namespace voxmill::gpu {
namespace {

/// As in kernels/intensity.cl.
struct Curve {
  double scale, exact_low, exact_width;
  FloatRamp ramp;
  float gamma, ceiling, first, last, span;
  std::int32_t in_floats, has_gamma;
};

Curve curve_of(const Normalization& n) {
  const auto single = [](double value) { return static_cast<float>(value); };
  const double scale = std::isfinite(n.high - n.low) ? 1 : 0.5;
  const std::optional<FloatRamp> ramp = float_ramp(n);
  return {scale,
          scale * n.low,
          scale * n.high - scale * n.low,
          ramp.value_or(FloatRamp{}),
          single(n.gamma),
          single(n.ceiling),
          single(n.first),
          single(n.last),
          single(n.last - n.first),
          ramp ? 1 : 0,
          n.gamma != 1 ? 1 : 0};
}

/// For a kernel that takes `from`, `to` and then `values`, and treats each voxel alone.
template <class... Values>
void map_voxels(Lane& lane, const Kernel& kernel, const View& from, const View& to,
                const Values&... values) {
  require_real(from.dtype);
  if (to.box.empty()) return;
  Call call(lane);
  View in = call.in(from);
  View out = call.out(to);
  merge_axes({&in, &out});
  call.run(kernel, call.sweep(out.box.shape()), in, out, values...);
  call.finish();
}

/// For a kernel of reduce.cl. It reads all of `from`.
template <class... Values>
void map_blocks(Lane& lane, const char* kernel, const View& from, const View& to,
                const Shape& factors, const Values&... values) {
  Call call(lane);
  const View blocks = call.in(from);
  for_each_component(blocks, call.out(to), [&](const View& in, const View& out) {
    call.run({{"reduce", in.dtype}, kernel}, call.sweep(out.box.shape()), in, out, in.box.shape(),
             factors, values...);
  });
  call.finish();
}

/// An item counts each value of its block apart, which for large blocks takes far longer than the
/// CPU's sorting.
constexpr Index most_counted = 512;

void find_modes_on_host(const View& from, const View& to, const Shape& factors, Index block) {
  for_each_part(to, std::max<Index>(1, (1 << 16) / block), [&](const View& part) {
    const View blocks = blocks_in(from, part.box, factors);
    Scratch scratch;
    Scratch::Frame frame(scratch);
    const View in = frame.take(blocks.dtype, blocks.box);
    const View out = frame.take(part.dtype, part.box);
    copy(blocks, in);
    cpu_device().reduce(in, out, factors, BlockMethod::mode, scratch);
    copy(out, part);
  });
}

/// An array that has one entry for each position along `axis`, as if it had the shape of `box`.
View along(const View& entries, int axis, Index step, const Box& box) {
  Shape strides{};
  strides[axis] = step;
  return entries.restrided(box, strides);
}

/// The part of a table of Taps that is for some outputs.
template <class T>
View taps_for(const std::vector<T>& table, DType dtype, const Taps& taps, Range outputs) {
  const View all = View::dense(reinterpret_cast<std::byte*>(const_cast<T*>(table.data())), dtype,
                               Box::of({1, 1, 1, taps.width, taps.outputs}));
  return all.sub(all.box.with(axis_x, outputs));
}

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

void Gpu::convert(const View& from, const View& to) const {
  if (from.dtype == to.dtype) {
    voxmill::copy(from, to);
    return;
  }
  require_real(to.dtype);
  map_voxels(lane(), {{"convert", from.dtype}, "convert"}, from, to, Index{dtype_kind(to.dtype)},
             item_size(to.dtype));
}

void Gpu::normalize(const View& from, const View& to, const Normalization& n) const {
  map_voxels(lane(), {{"intensity", from.dtype}, "normalize_voxels"}, from, to, curve_of(n));
}

void Gpu::minus_log(const View& from, const View& to) const {
  map_voxels(lane(), {{"frames"}, "minus_log"}, from, to);
}

void Gpu::reduce(const View& from, const View& to, const Shape& factors, BlockMethod method,
                 Scratch& /*scratch*/) const {
  if (to.box.empty()) return;
  const View blocks = blocks_in(from, to.box, factors);
  const Index block = blocks_in(from, Grid{ones, to.box.begin}.box({}), factors).box.size();
  if (method == BlockMethod::mode && block > most_counted) {
    find_modes_on_host(blocks, to, factors, block);
  } else if (method == BlockMethod::stride || factors == ones) {
    voxmill::copy(blocks.every(factors, to.box), to);
  } else if (method == BlockMethod::mean) {
    map_blocks(lane(), "block_mean", blocks, to, factors);
  } else {
    require_real(from.dtype);
    const bool ranks = method == BlockMethod::mode || method == BlockMethod::median;
    const Index other = method == BlockMethod::mode || method == BlockMethod::max ? 1 : 0;
    map_blocks(lane(), ranks ? "block_rank" : "block_extreme", blocks, to, factors, other);
  }
}

void Gpu::reduce_frames(const View& from, const View& to, FrameMethod method,
                        Scratch& /*scratch*/) const {
  if (to.box.empty()) return;
  map_blocks(lane(), method == FrameMethod::mean ? "block_mean" : "median_of_frames",
             from.sub(to.box.with(axis_z, from.box.range(axis_z))), to,
             {1, 1, from.box.extent(axis_z), 1, 1});
}

void Gpu::resample(const View& from, const View& to, int axis, const Taps& taps,
                   Scratch& /*scratch*/) const {
  if (to.box.empty()) return;
  Call call(lane());
  const Range outputs = to.box.range(axis);
  View in = call.in(from.sub(to.box.with(axis, from.box.range(axis))));
  const View out = call.out(to);
  const Index start = from.box.begin[axis];
  const Index step = std::exchange(in.strides[axis], 0);
  const View positions =
      along(call.in(taps_for(taps.positions, DType::int32, taps, outputs)), axis, 4, to.box);
  const Sweep sweep = call.sweep(to.box.shape());
  if (taps.width == 1) {
    for_each_component(in, out, [&](const View& a, const View& b) {
      call.run({copying(a.dtype), "pick_words"}, sweep, a, b, positions, step, start);
    });
  } else {
    const View weights =
        call.in(to.dtype == DType::float32 ? taps_for(taps.float_weights, to.dtype, taps, outputs)
                                           : taps_for(taps.weights, to.dtype, taps, outputs));
    call.run({{"resample", to.dtype}, "resample"}, sweep, in, out, positions, step, start,
             along(weights, axis, item_size(to.dtype), to.box), outputs.size(), taps.width);
  }
  call.finish();
}

void sample_spline(Call& call, const View& spline, int order, std::span<const AffineMap> maps,
                   const View& to, const View* where) {
  const View table =
      along(call.table(maps), axis_c, maps.size() > 1 ? sizeof(AffineMap) : 0, to.box);
  call.run({{"spline", to.dtype, order + 1}, "transform"}, call.sweep(to.box.shape()), spline,
           spline.box.begin, spline.box.shape(), table, to, to.box.begin,
           where != nullptr ? *where : to.sub({to.box.begin, to.box.begin}),
           Index{where == nullptr});
}

void Gpu::transform(const View& spline, int order, const AffineMap& map, const View& to,
                    const View* where) const {
  if (to.box.empty()) return;
  Call call(lane());
  const View coefficients = call.in(spline);
  const View wanted = where != nullptr ? call.in(where->sub(to.box)) : View{};
  sample_spline(call, coefficients, order, {&map, 1}, call.out(to),
                where != nullptr ? &wanted : nullptr);
  call.finish();
}

Findings Gpu::flat_field(const View& from, const View& to,
                         const FrameCorrection& correction) const {
  require_real(from.dtype);
  if (to.box.empty()) return {};
  Call call(lane());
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
  View weights = along(call.table(correction.weights.first(to.box.extent(axis_z))), axis_z,
                       sizeof(FrameWeights), to.box);
  merge_axes({&in, &out, &darks[0], &darks[1], &flats[0], &flats[1], &weights});
  const auto [not_finite, not_positive] = call.run_summing(
      {{"intensity", from.dtype}, "flat_field"}, call.sweep(out.box.shape()), in, out, darks[0],
      darks[1], flats[0], flats[1], weights, Index{darks[0].data != darks[1].data},
      Index{correction.nan_value.has_value()}, correction.nan_value.value_or(0));
  call.finish();
  return {.not_finite = std::llround(not_finite), .not_positive = std::llround(not_positive)};
}

Index Gpu::remove_hot_pixels(const View& from, const View& to, float threshold) const {
  if (to.box.empty()) return 0;
  Box near = to.box;
  for (const int axis : {axis_y, axis_x})
    near = near.with(axis, {near.begin[axis] - 1, near.end[axis] + 1});
  near = intersect(near, from.box);
  Call call(lane());
  const View in = call.in(from.sub(near)).sub(to.box);
  const auto [first, last] = corners(near, to.box.begin);
  const auto sums = call.run_summing({{"frames"}, "remove_hot_pixels"}, call.sweep(to.box.shape()),
                                     in, call.out(to), first, last, threshold);
  call.finish();
  return std::llround(sums[0]);
}

void Gpu::correlate_shifts(const View& tile, const View& image, std::span<double> sums) const {
  Call call(lane());
  const Box shifts = Box::of({1, 1, 1, shift_span, shift_span});
  const View out =
      call.out(View::dense(std::as_writable_bytes(sums).data(), DType::float64, shifts));
  const View small = call.in(tile);
  call.launch({{"frames"}, "correlate_shifts"}, shifts.size(), small, call.in(image),
              tile.box.shape(), shift_span, out);
  call.finish();
}

void Gpu::warp(const View& from, const ShiftField& field, const View& to,
               Scratch& /*scratch*/) const {
  if (to.box.empty()) return;
  Call call(lane());
  const View in = call.in(from);
  const View out = call.out(to);
  const auto [first, last] = corners(from.box, {});
  call.run({{"frames"}, "warp_frame"}, call.sweep(to.box.shape()), in, out, first, last,
           to.box.begin, call.table(field.shifts.first(field.rows.count * field.columns.count)),
           field.rows, field.columns, shift_bias);
  call.finish();
}

}  // namespace voxmill::gpu

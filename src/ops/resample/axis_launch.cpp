#include "device/gpu/gpu.h"
#include "ops/resample/axis.h"

namespace voxmill {
namespace {

/// The part of a table of Taps that is for some outputs.
template <class T>
View taps_for(const std::vector<T>& table, DType dtype, const Taps& taps, Range outputs) {
  const View all = View::dense(reinterpret_cast<std::byte*>(const_cast<T*>(table.data())), dtype,
                               Box::of({1, 1, 1, taps.width, taps.outputs}));
  return all.sub(all.box.with(axis_x, outputs));
}

}  // namespace

void resample_axis(const Device& device, const View& from, const View& to, int axis,
                   const Taps& taps, Scratch& scratch) {
  if (device.accelerator() == nullptr) {
    resample_axis_on_cpu(from, to, axis, taps, scratch);
    return;
  }
  if (to.box.empty()) return;
  gpu::Call call(gpu::lane_of(device));
  const Range outputs = to.box.range(axis);
  View in = call.in(from.sub(to.box.with(axis, from.box.range(axis))));
  const View out = call.out(to);
  const Index start = from.box.begin[axis];
  const Index step = std::exchange(in.strides[axis], 0);
  const View positions =
      gpu::along(call.in(taps_for(taps.positions, DType::int32, taps, outputs)), axis, 4, to.box);
  const gpu::Sweep sweep = call.sweep(to.box.shape());
  if (taps.width == 1) {
    gpu::for_each_component(in, out, [&](const View& a, const View& b) {
      call.run({{"nearest", gpu::copying(a.dtype).dtype}, "pick_words"}, sweep, a, b, positions,
               step, start);
    });
  } else {
    const View weights =
        call.in(to.dtype == DType::float32 ? taps_for(taps.float_weights, to.dtype, taps, outputs)
                                           : taps_for(taps.weights, to.dtype, taps, outputs));
    call.run({{"interpolate", to.dtype}, "resample"}, sweep, in, out, positions, step, start,
             gpu::along(weights, axis, item_size(to.dtype), to.box), outputs.size(), taps.width);
  }
  call.finish();
}

}  // namespace voxmill

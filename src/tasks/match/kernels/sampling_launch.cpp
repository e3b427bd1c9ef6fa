#include "device/gpu/gpu.h"
#include "tasks/match/kernels/sampling.h"

namespace voxmill::matching {

void sample_splines(gpu::Call& call, const View& spline, int order, std::span<const AffineMap> maps,
                    const View& to, const View* where) {
  const View table =
      gpu::along(call.table(maps), axis_c, maps.size() > 1 ? sizeof(AffineMap) : 0, to.box);
  call.run({{"sampling", to.dtype, order + 1}, "transform"}, call.sweep(to.box.shape()), spline,
           spline.box.begin, spline.box.shape(), table, to, to.box.begin,
           where != nullptr ? *where : to.sub({to.box.begin, to.box.begin}),
           Index{where == nullptr});
}

void sample_spline(const Device& device, const View& spline, int order, const AffineMap& map,
                   const View& to, const View* where) {
  if (device.accelerator() == nullptr) {
    sample_spline_on_cpu(spline, order, map, to, where);
    return;
  }
  if (to.box.empty()) return;
  gpu::Call call(gpu::lane_of(device));
  const View coefficients = call.in(spline);
  const View wanted = where != nullptr ? call.in(where->sub(to.box)) : View{};
  sample_splines(call, coefficients, order, {&map, 1}, call.out(to),
                 where != nullptr ? &wanted : nullptr);
  call.finish();
}

}  // namespace voxmill::matching

#include "device/cpu/kernels.h"

namespace voxmill {
namespace {

class CpuDevice final : public Device {
 public:
  void convert(const View& from, const View& to) const override {
    if (from.dtype == to.dtype) {
      copy(from, to);
      return;
    }
    const cpu::CastKernel vector = cpu::find_vector_cast(from.dtype, to.dtype);
    for_each_run(from, to,
                 vector != nullptr ? vector : cpu::find_scalar_cast(from.dtype, to.dtype));
  }

  void reduce(const View& from, const View& to, const Shape& factors, BlockMethod method,
              Scratch& scratch) const override {
    if (to.box.empty()) return;
    const auto blocks_of = [&](const Box& part) { return blocks_in(from, part, factors); };
    if (method == BlockMethod::stride || factors == ones) {
      copy(blocks_of(to.box).every(factors, to.box), to);
      return;
    }
    const bool ranks = method == BlockMethod::mode || method == BlockMethod::median;
    const auto kernel = (ranks ? cpu::find_rank : cpu::find_fold)(from.dtype, method);
    const auto halve = method == BlockMethod::mean ? cpu::find_halve(from.dtype, factors) : nullptr;
    const Box done =
        halve != nullptr ? halve(blocks_of(to.box), to) : Box{to.box.begin, to.box.begin};
    Box left = to.box;
    for (const int axis : {axis_z, axis_y, axis_x}) {
      const Box part = left.with(axis, {done.end[axis], left.end[axis]});
      if (!part.empty()) reduce_rows(blocks_of(part), to.sub(part), factors, kernel, scratch);
      left.end[axis] = done.end[axis];
    }
  }

  Extremes extremes(const View& voxels) const override { return cpu::find_extremes(voxels); }

 private:
  static void reduce_rows(const View& from, const View& to, const Shape& factors,
                          cpu::ReduceKernel kernel, Scratch& scratch) {
    const Shape size = from.box.shape();
    const Index most_rows =
        std::min(size[axis_z], factors[axis_z]) * std::min(size[axis_y], factors[axis_y]);
    const Index block = most_rows * std::min(size[axis_x], factors[axis_x]);
    Scratch::Frame frame(scratch);
    const auto rows = frame.take_array<const std::byte*>(most_rows);
    const auto work = frame.take_array<Voxel>(std::max(size[axis_x], block));
    cpu::RowBlocks blocks{{},      size[axis_x],          factors[axis_x],
                          nullptr, to.box.extent(axis_x), work[0].data()};
    const View in = from.moved_to({});
    const View out = to.moved_to({});
    for_each_position(out.box.with(axis_y, {0, 1}).with(axis_x, {0, 1}), [&](Shape plane) {
      blocks.out = out.at(plane);
      plane[axis_z] *= factors[axis_z];
      const std::byte* const first = in.at(plane);
      const Index depth = std::min(factors[axis_z], size[axis_z] - plane[axis_z]);
      for (Index y = 0; y < size[axis_y]; y += factors[axis_y]) {
        const Index end = std::min(y + factors[axis_y], size[axis_y]);
        std::size_t count = 0;
        for (Index z = 0; z < depth; ++z) {
          for (Index row = y; row < end; ++row) {
            rows[count++] = first + z * in.strides[axis_z] + row * in.strides[axis_y];
          }
        }
        blocks.rows = rows.first(count);
        kernel(blocks);
        blocks.out += out.strides[axis_y];
      }
    });
  }
};

}  // namespace

const Device& cpu_device() {
  // It is never destroyed: a daemon thread of Python may still be at work when the process exits.
  static const CpuDevice& device = *new CpuDevice();
  return device;
}

}  // namespace voxmill

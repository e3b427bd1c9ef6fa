// Implements the calls of Device on a GPU.

#include "device/gpu/gpu.h"

namespace voxmill::gpu {
namespace {

/// Launches a kernel of reduce.cl, which reads all of `from`.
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

/// The largest block whose mode a GPU finds. It counts each value separately, which for larger
/// blocks takes far longer than the CPU's sorting.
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

Extremes Gpu::extremes(const View& voxels) const {
  require_real(voxels.dtype);
  if (voxels.box.empty()) return {};
  Call call(lane());
  View in = call.in(voxels);
  merge_axes({&in});
  const Sweep sweep = call.sweep(in.box.shape());
  const View ends = call.take(DType::uint64, Box::of({1, 1, 1, sweep.groups, 2}));
  call.run({{"extremes", in.dtype}, "extremes"}, sweep, in, ends);
  Extremes all;
  for (const auto& [least, rest] : call.fetch<std::array<std::uint64_t, 2>>(ends)) {
    if (least <= ~rest) all.add({least, ~rest});
  }
  return all;
}

}  // namespace voxmill::gpu

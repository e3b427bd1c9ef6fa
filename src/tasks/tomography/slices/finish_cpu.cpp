// The last stage of a back-projection: the transform along x, which gives the voxels.

#include <cstring>

#include "tasks/tomography/slices/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxmill::tomography::HWY_NAMESPACE {
namespace slice_stages {
namespace {

/// Makes the whole spectrum of one row plus i times another, from the halves that the strips hold.
void join_rows(const SliceGroup& group, Index pair, float* row) {
  const Strips& strips = group.tables.strips;
  const Index length = group.tables.spokes.grid;
  const Index stored = group.stored_lanes;
  constexpr Index reach = taps / 2;
  // Around the frequency 0 and the highest, the half overlaps its mirror image.
  const auto cell = [=](Index u) { return row + (u + length) % length * pitch; };
  for (Index u = -reach; u <= reach; ++u) {
    std::fill_n(cell(u), pitch, 0.0F);
    std::fill_n(cell(length / 2 + u), pitch, 0.0F);
  }
  const auto start_of = [&](Index strip) {
    const Index start = strips.starts[strip] + pair * 2 * strips.columns(strip).size();
    return group.workspace + start * 2 * stored;
  };
  for (Index strip = 0; strip < strips.count(); ++strip) {
    const Range columns = strips.columns(strip);
    const float* at = start_of(strip);
    const float* next = start_of(std::min(strip + 1, strips.count() - 1));
    for (Index u = columns.begin - reach; u < columns.end - reach; ++u) {
      const Complex a = load_stored(at, stored);
      const Complex b = load_stored(at + 2 * stored, stored);
      __builtin_prefetch(next);
      __builtin_prefetch(next + 2 * stored);
      at += 4 * stored;
      next += 4 * stored;
      const Complex direct{hn::Sub(a.re, b.im), hn::Add(a.im, b.re)};
      const Complex mirrored{hn::Add(a.re, b.im), hn::Sub(b.re, a.im)};
      if (HWY_LIKELY(u > reach && u < length / 2 - reach)) {
        F::store(direct, row + u * pitch);
        F::store(mirrored, row + (length - u) * pitch);
      } else {
        add_to(cell(u), direct);
        add_to(cell(-u), mirrored);
      }
    }
  }
}

/// Writes row `y` of the slices, whose voxels are the lanes of every other vector from `row` on.
void write_row(const SliceGroup& group, Index y, const float* row) {
  const SliceTables& tables = group.tables;
  const View& slices = group.slices;
  const Range wanted = slices.box.range(axis_x);
  const Index count = slices.box.extent(axis_z);
  const Index step = slices.strides[axis_x];
  const Index slice_step = slices.strides[axis_z];
  const std::int32_t* const positions = tables.voxel_positions.data();
  const float* const factors = tables.voxel_factors.data();
  // The frequency 0 lies in the middle of a column, which turns the sign of every other row.
  const float of_row = (y - tables.spokes.size / 2) % 2 == 0 ? factors[y] : -factors[y];
  const auto voxels = [=](Index x) HWY_ATTR {
    return hn::Mul(hn::Load(Tag(), row + positions[x] * pitch), splat(of_row * factors[x]));
  };
  std::byte* to = slices.data + (y - slices.box.begin[axis_y]) * slices.strides[axis_y];
  alignas(64) std::array<float, lanes * pitch> square;
  Index x = wanted.begin;
  for (; step == sizeof(float) && x + lanes <= wanted.end; x += lanes, to += lanes * step) {
    for (Index i = 0; i < lanes; ++i) hn::Store(voxels(x + i), Tag(), &square[i * pitch]);
    F::transpose_vectors(square.data(), square.data());
    for (Index lane = 0; lane < count; ++lane) {
      __builtin_prefetch(to + lane * slice_step + 256, 1);
      std::memcpy(to + lane * slice_step, &square[lane * pitch], lanes * sizeof(float));
    }
  }
  for (; x < wanted.end; ++x, to += step) {
    hn::Store(voxels(x), Tag(), square.data());
    for (Index lane = 0; lane < count; ++lane)
      std::memcpy(to + lane * slice_step, &square[lane], sizeof(float));
  }
}

void run_finish_rows(const SliceGroup& group, Index pair, float* own) {
  join_rows(group, pair, own);
  transform(group.tables.grid_fft, own);
  const Range wanted = group.slices.box.range(axis_y);
  if (2 * pair >= wanted.begin) write_row(group, 2 * pair, own);
  if (2 * pair + 1 < wanted.end) write_row(group, 2 * pair + 1, own + lanes);
}

}  // namespace
}  // namespace slice_stages

using slice_stages::run_finish_rows;

}  // namespace voxmill::tomography::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxmill::tomography {

HWY_EXPORT(run_finish_rows);

void finish_rows(const SliceGroup& group, Index pair, float* own) {
  HWY_DYNAMIC_DISPATCH(run_finish_rows)(group, pair, own);
}

}  // namespace voxmill::tomography
#endif

// Takes the means of blocks of 1 x 2 x 2 and 2 x 2 x 2 voxels, which nearly every pyramid needs.

#include "device/cpu/kernels.h"
#include "device/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/halve.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace voxmill::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

#if HWY_TARGET != HWY_SCALAR

/// The means of the pairs in one vector's worth of each row, from voxel `at` on, in wide lanes.
template <class T, std::size_t Rows>
HWY_INLINE auto pair_means(const std::array<const T*, Rows>& rows, Index at) {
  const hn::ScalableTag<T> d;
  const hn::RepartitionToWide<decltype(d)> wide;
  constexpr int bits = 8 * sizeof(T);
  constexpr int shift = std::countr_zero(2 * Rows);
  auto sum = hn::Zero(wide);
  for (const T* const row : rows) {
    const auto pairs = hn::BitCast(wide, hn::LoadU(d, row + at));
    const auto first = hn::ShiftRight<bits>(hn::ShiftLeft<bits>(pairs));
    sum = hn::Add(sum, hn::Add(hn::ShiftRight<bits>(pairs), first));
  }
  const auto odd = hn::And(hn::ShiftRight<shift>(sum), hn::Set(wide, 1));
  const auto means = hn::ShiftRight<shift>(hn::Add(hn::Add(sum, odd), hn::Set(wide, Rows - 1)));
  return hn::BitCast(d, means);
}

/// The output voxels that one step of the loop writes.
template <class T>
constexpr Index step =
    hn::MaxLanes(hn::ScalableTag<std::conditional_t<std::is_same_v<T, float>, double, T>>());

template <class T, std::size_t Rows>
HWY_INLINE void halve_vector(const std::array<const T*, Rows>& rows, Index j, T* out) {
  if constexpr (std::is_same_v<T, float>) {
    // The additions are in the order of the general kernel, which does the edges.
    const hn::ScalableTag<double> wide;
    const hn::Rebind<float, decltype(wide)> d;
    auto low = hn::PromoteTo(wide, hn::LoadU(d, rows[0] + 2 * j));
    auto high = hn::PromoteTo(wide, hn::LoadU(d, rows[0] + 2 * j + step<T>));
    for (std::size_t r = 1; r < Rows; ++r) {
      low = hn::Add(low, hn::PromoteTo(wide, hn::LoadU(d, rows[r] + 2 * j)));
      high = hn::Add(high, hn::PromoteTo(wide, hn::LoadU(d, rows[r] + 2 * j + step<T>)));
    }
    const auto sum = hn::Add(hn::ConcatEven(wide, high, low), hn::ConcatOdd(wide, high, low));
    hn::StoreU(hn::DemoteTo(d, hn::Mul(sum, hn::Set(wide, 0.5 / Rows))), d, out + j);
  } else {
    const hn::ScalableTag<T> d;
    const auto low = pair_means(rows, 2 * j);
    const auto high = pair_means(rows, 2 * j + step<T>);
    hn::StoreU(hn::ConcatEven(d, high, low), d, out + j);
  }
}

template <class T, Index Depth>
Box halve(const View& from, const View& to) {
  Box done = to.box;
  done.end[axis_z] = done.begin[axis_z] + from.box.extent(axis_z) / Depth;
  done.end[axis_y] = done.begin[axis_y] + from.box.extent(axis_y) / 2;
  done.end[axis_x] = done.begin[axis_x] + from.box.extent(axis_x) / 2 / step<T> * step<T>;
  const View in = from.moved_to({});
  const View out = to.moved_to({});
  const Shape size = done.shape();
  for_each_position(
      Box::of({size[axis_t], size[axis_c], size[axis_z], 1, 1}), [&](Shape plane) HWY_ATTR {
        std::byte* line = out.at(plane);
        plane[axis_z] *= Depth;
        const std::byte* first = in.at(plane);
        const Index down = in.strides[axis_y];
        const Index behind = in.strides[axis_z];
        const Index next_line = out.strides[axis_y];
        const Index width = size[axis_x];
        for (Index y = size[axis_y]; y > 0; --y, first += 2 * down, line += next_line) {
          std::array<const T*, 2 * Depth> rows{};
          for (Index r = 0; r < 2 * Depth; ++r) {
            rows[r] = reinterpret_cast<const T*>(first + r / 2 * behind + r % 2 * down);
          }
          __builtin_prefetch(line + 8 * next_line, 1);
          for (Index j = 0; j < width; j += step<T>)
            halve_vector(rows, j, reinterpret_cast<T*>(line));
        }
      });
  return done;
}

#endif

HalveKernel select_halve(DType dtype, [[maybe_unused]] Index depth) {
  return visit_real(dtype, [&]<class T>(T) -> HalveKernel {
#if HWY_TARGET != HWY_SCALAR
    if constexpr (std::is_arithmetic_v<T> && sizeof(T) <= 4) {
      if (depth <= 2) return depth == 1 ? &halve<T, 1> : &halve<T, 2>;
    }
#endif
    return nullptr;
  });
}

}  // namespace
}  // namespace voxmill::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxmill::cpu {

HWY_EXPORT(select_halve);

HalveKernel find_halve(DType dtype, const Shape& factors) {
  if (is_complex(dtype) || factors[axis_y] != 2 || factors[axis_x] != 2) return nullptr;
  return HWY_DYNAMIC_DISPATCH(select_halve)(dtype, factors[axis_z]);
}

}  // namespace voxmill::cpu
#endif

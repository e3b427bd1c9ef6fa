// Samples B-splines under an affine map. The taps along x are neighbours, so they make a vector.

#include <hwy/highway.h>

#include "tasks/match/kernels/sampling.h"

HWY_BEFORE_NAMESPACE();
namespace voxmill::matching::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// The weights of the Taps voxels under a spline, `t` past the point where the first has just come
/// under it.
template <class T, int Taps>
HWY_INLINE std::array<T, Taps> spline_weights(T t) {
  std::array<T, Taps> w{1};
#pragma GCC unroll 6
  for (int k = 1; k < Taps; ++k) {
    const T share = T{1} / static_cast<T>(k);
    w[k] = t * w[k - 1] * share;
#pragma GCC unroll 6
    for (int j = k - 1; j > 0; --j)
      w[j] = ((t + static_cast<T>(k - j)) * w[j - 1] + (static_cast<T>(1 + j) - t) * w[j]) * share;
    w[0] *= (1 - t) * share;
  }
  return w;
}

template <class T, int Taps, int Planes>
HWY_INLINE T sample(const std::byte* corner, const Shape& strides,
                    const std::array<T, 3>& fractions) {
  const auto wx = spline_weights<T, Taps>(fractions[0]);
  const auto wy = spline_weights<T, Taps>(fractions[1]);
  const auto wz = spline_weights<T, Planes>(fractions[2]);
  constexpr std::size_t at_once = Taps % 4 == 0 ? 4 : Taps % 2 == 0 ? 2 : 1;
  const hn::CappedTag<T, at_once> tag;
  std::array<T, Taps> columns{};
  for (std::size_t x = 0; x < Taps; x += hn::MaxLanes(tag)) {
    auto total = hn::Zero(tag);
#pragma GCC unroll 6
    for (int z = 0; z < Planes; ++z) {
      auto sum = hn::Zero(tag);
#pragma GCC unroll 6
      for (int y = 0; y < Taps; ++y) {
        const T* const row =
            reinterpret_cast<const T*>(corner + z * strides[axis_z] + y * strides[axis_y]);
        sum = hn::Add(sum, hn::Mul(hn::LoadU(tag, row + x), hn::Set(tag, wy[y])));
      }
      total = hn::Add(total, hn::Mul(sum, hn::Set(tag, wz[z])));
    }
    hn::StoreU(total, tag, &columns[x]);
  }
  T result = 0;
  for (int x = 0; x < Taps; ++x) result += columns[x] * wx[x];
  return result;
}

template <class T, int Taps, int Planes>
void sample_row(const View& spline, const AffineMap& map, const Shape& at, Index count,
                const std::byte* where, std::byte* out) {
  constexpr std::array<int, 3> taps{Taps, Taps, Planes};
  std::array<double, 3> start{};
  std::array<double, 3> limit{};
  for (int i = 0; i < 3; ++i) {
    // A position is counted so that the whole part is the first tap's place in the spline.
    start[i] = map.offset[i] + map.matrix[3 * i + 1] * static_cast<double>(at[axis_y]) +
               map.matrix[3 * i + 2] * static_cast<double>(at[axis_z]) + 1 - taps[i] / 2.0 -
               static_cast<double>(spline.box.begin[axis_x - i]);
    limit[i] = static_cast<double>(spline.box.extent(axis_x - i) - taps[i] + 1);
  }
  const Shape strides = spline.strides;
  for (Index j = 0; j < count; ++j) {
    bool inside = where == nullptr || reinterpret_cast<const T*>(where)[j] != 0;
    const std::byte* corner = spline.data;
    std::array<T, 3> fractions{};
    for (int i = 0; i < 3 && inside; ++i) {
      const double place = start[i] + map.matrix[3 * i] * static_cast<double>(at[axis_x] + j);
      inside = place >= 0 && place < limit[i];
      const Index first = inside ? static_cast<Index>(place) : 0;
      fractions[i] = static_cast<T>(place - static_cast<double>(first));
      corner += first * strides[axis_x - i];
    }
    reinterpret_cast<T*>(out)[j] = inside ? sample<T, Taps, Planes>(corner, strides, fractions) : 0;
  }
}

using SplineKernel = void (*)(const View& spline, const AffineMap& map, const Shape& at,
                              Index count, const std::byte* where, std::byte* out);

template <class T, int... Order>
SplineKernel kernel_of(int order, bool flat, std::integer_sequence<int, Order...> /*orders*/) {
  const std::array<SplineKernel, sizeof...(Order)> planar{&sample_row<T, Order + 1, 1>...};
  const std::array<SplineKernel, sizeof...(Order)> solid{&sample_row<T, Order + 1, Order + 1>...};
  return (flat ? planar : solid).at(order);
}

SplineKernel select_spline(DType dtype, int order, bool flat) {
  const auto orders = std::make_integer_sequence<int, 6>();
  return dtype == DType::float32 ? kernel_of<float>(order, flat, orders)
                                 : kernel_of<double>(order, flat, orders);
}

}  // namespace
}  // namespace voxmill::matching::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxmill::matching {

HWY_EXPORT(select_spline);

void sample_spline_on_cpu(const View& spline, int order, const AffineMap& map, const View& to,
                          const View* where) {
  const auto kernel =
      HWY_DYNAMIC_DISPATCH(select_spline)(spline.dtype, order, spline.box.extent(axis_z) == 1);
  const Index first = to.box.begin[axis_x];
  for_each_position(to.box.with(axis_x, {first, first + 1}), [&](const Shape& at) {
    kernel(spline, map, at, to.box.extent(axis_x), where != nullptr ? where->at(at) : nullptr,
           to.at(at));
  });
}

}  // namespace voxmill::matching
#endif

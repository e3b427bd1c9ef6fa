#include <hwy/cache_control.h>

#include "device/cpu/float_lanes-inl.h"
#include "tasks/tomography/kernels/flat_field.h"

HWY_BEFORE_NAMESPACE();
namespace voxmill::tomography::HWY_NAMESPACE {
namespace {

using namespace cpu::HWY_NAMESPACE;

constexpr Index beyond_caches = 32 * mebibyte;

/// Stores past the caches are faster on an EPYC, but take 1.4 times as long on a Xeon.
bool streaming_pays() {
#ifdef __x86_64__
  return __builtin_cpu_is("amd") != 0;
#else
  return false;
#endif
}

/// One row of each of the two darks, and then of the two flats.
using Rows = std::array<const float*, 4>;

/// Stores past the caches, which spares fetching what is about to be overwritten. It takes 16 bytes
/// at a time, as NumPy's arrays are aligned no better.
HWY_INLINE void stream(Floats values, float* out) {
  const hn::CappedTag<float, 4> part;
  alignas(64) std::array<float, lanes> held{};
  hn::Store(values, FloatTag(), held.data());
  for (Index i = 0; i < lanes; i += hn::MaxLanes(part))
    hn::Stream(hn::Load(part, &held[i]), part, out + i);
}

/// Writes the quotients as they are, and returns whether all are positive and finite.
template <class T, bool TwoDarks, bool Streams = false>
HWY_INLINE bool divide(const T* in, const Rows rows, const FrameWeights& weights, float* out,
                       Index count) {
  const FloatTag d;
  const hn::RebindToUnsigned<FloatTag> du;
  const Floats dark_weight = hn::Set(d, weights.dark);
  const Floats first_weight = hn::Set(d, weights.flats[0]);
  const Floats second_weight = hn::Set(d, weights.flats[1]);
  auto most = hn::Zero(du);
  for (Index i = 0; i < count; i += lanes) {
    Floats dark = hn::LoadU(d, rows[0] + i);
    if constexpr (TwoDarks)
      dark = hn::Add(dark, hn::Mul(dark_weight, hn::Sub(hn::LoadU(d, rows[1] + i), dark)));
    const Floats flat = hn::Add(hn::Mul(first_weight, hn::LoadU(d, rows[2] + i)),
                                hn::Mul(second_weight, hn::LoadU(d, rows[3] + i)));
    const Floats q = hn::Div(hn::Sub(load_floats(in + i), dark), flat);
    most = hn::Max(most, hn::Sub(hn::BitCast(du, q), hn::Set(du, 1)));  // 0 wraps round
    if constexpr (Streams) {
      stream(q, out + i);
    } else {
      hn::StoreU(q, d, out + i);
    }
  }
  return hn::AllTrue(du, hn::Lt(most, hn::Set(du, 0x7F7FFFFFU)));
}

/// Divides the end of a row by the same code, padded with pixels whose quotients are positive.
template <class T, bool TwoDarks>
HWY_NOINLINE bool divide_few(const T* in, const Rows& rows, Index first,
                             const FrameWeights& weights, float* out, Index end) {
  std::array<T, lanes> pixels{};
  std::array<std::array<float, lanes>, 5> padded{};
  std::copy(in + first, in + end, pixels.begin());
  for (std::size_t k = 0; k < rows.size(); ++k) {
    padded[k].fill(k < 2 ? -1 : 1);
    std::copy(rows[k] + first, rows[k] + end, padded[k].begin());
  }
  const bool usual = divide<T, TwoDarks>(
      pixels.data(), {padded[0].data(), padded[1].data(), padded[2].data(), padded[3].data()},
      weights, padded[4].data(), lanes);
  std::copy_n(padded[4].begin(), end - first, out + first);
  return usual;
}

HWY_NOINLINE void count_bad_quotients(std::span<float> row, std::optional<float> nan_value,
                                      BadQuotients& bad) {
  const float replacement = nan_value.value_or(0);
  const bool keeps = !nan_value;
  int not_finite = 0;
  int not_positive = 0;
  for (float& q : row) {
    const bool finite = (std::bit_cast<std::int32_t>(q) & 0x7FFFFFFF) < 0x7F800000;
    not_finite += static_cast<int>(!finite);
    not_positive +=
        static_cast<int>(finite) & static_cast<int>(std::bit_cast<std::int32_t>(q) <= 0);
    q = (static_cast<int>(finite) | static_cast<int>(keeps)) != 0 ? q : replacement;
  }
  bad.not_finite += not_finite;
  bad.not_positive += not_positive;
}

/// A band of the flats is used for every frame while it is in the cache. Short rows that lie a
/// power of two apart evict one another, so their bands are thin.
template <class T, bool TwoDarks>
BadQuotients correct_frames(const View& from, const View& to, const FrameCorrection& correction) {
  const std::array views{correction.darks[0], correction.darks[1], correction.flats[0],
                         correction.flats[1]};
  const auto [times, channels, depth, height, width] = to.box.shape();
  const Index whole = width / lanes * lanes;
  const bool narrow = width < 512;
  const Index band = narrow ? 4 : 8;
  const auto offsets =
      std::bit_cast<std::uintptr_t>(to.data) | to.strides[axis_z] | to.strides[axis_y];
  const bool streams = !narrow && from.data != to.data && offsets % 16 == 0 &&
                       depth * to.strides[axis_z] >= beyond_caches && streaming_pays();
  BadQuotients bad;
  for (Index top = 0; top < height; top += band) {
    for (Index z = 0; z < depth; ++z) {
      // The processor does not foresee the jumps between frames, so rows are prefetched.
      const bool wraps = z + 2 >= depth;
      const Index ahead = wraps ? (2 - depth) * from.strides[axis_z] + band * from.strides[axis_y]
                                : 2 * from.strides[axis_z];
      for (Index y = top; y < std::min(top + band, height); ++y) {
        const std::byte* const start =
            from.data + z * from.strides[axis_z] + y * from.strides[axis_y];
        for (Index at = 0; (narrow || streams) && at < width * Index{sizeof(T)}; at += 64)
          __builtin_prefetch(start + ahead + at, 0, 2);
        const auto* const in = reinterpret_cast<const T*>(start);
        auto* const out =
            reinterpret_cast<float*>(to.data + z * to.strides[axis_z] + y * to.strides[axis_y]);
        const auto row = [&](std::size_t k) {
          return reinterpret_cast<const float*>(views[k].data + y * views[k].strides[axis_y]);
        };
        const Rows rows{row(0), row(1), row(2), row(3)};
        bool usual = streams
                         ? divide<T, TwoDarks, true>(in, rows, correction.weights[z], out, whole)
                         : divide<T, TwoDarks>(in, rows, correction.weights[z], out, whole);
        if (whole < width)
          usual =
              divide_few<T, TwoDarks>(in, rows, whole, correction.weights[z], out, width) && usual;
        if (!usual) count_bad_quotients(std::span(out, width), correction.nan_value, bad);
      }
    }
  }
  if (streams) hwy::FlushStream();
  return bad;
}

using FlatFieldKernel = BadQuotients (*)(const View& from, const View& to, const FrameCorrection&);

FlatFieldKernel select_flat_field(DType dtype, bool two_darks) {
  return visit_real(dtype, [=]<class T>(T) -> FlatFieldKernel {
    if constexpr (fits_float<T>)
      return two_darks ? &correct_frames<T, true> : &correct_frames<T, false>;
    return nullptr;
  });
}

}  // namespace
}  // namespace voxmill::tomography::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxmill::tomography {

HWY_EXPORT(select_flat_field);

BadQuotients divide_by_flats_on_cpu(const View& from, const View& to,
                                    const FrameCorrection& correction) {
  const auto kernel_for = [&](DType dtype) {
    return HWY_DYNAMIC_DISPATCH(select_flat_field)(
        dtype, correction.darks[0].data != correction.darks[1].data);
  };
  if (const auto kernel = kernel_for(from.dtype)) return kernel(from, to, correction);
  cpu_device().convert(from, to);
  return kernel_for(DType::float32)(to, to, correction);
}

}  // namespace voxmill::tomography
#endif

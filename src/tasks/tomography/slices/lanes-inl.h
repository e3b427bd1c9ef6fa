// What the stages of a back-projection share: vectors with a slice in each lane, and their
// transform. Highway includes this once per target, hence the guard that toggles.
#if defined(VOXMILL_SLICE_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXMILL_SLICE_LANES_INL_H
#undef VOXMILL_SLICE_LANES_INL_H
#else
#define VOXMILL_SLICE_LANES_INL_H
#endif

#include "device/cpu/fft-inl.h"
#include "tasks/tomography/slices/stages.h"

HWY_BEFORE_NAMESPACE();
namespace voxmill::tomography::HWY_NAMESPACE::slice_stages {

namespace hn = hwy::HWY_NAMESPACE;
using cpu::HWY_NAMESPACE::Prefetcher;

// More lanes would need more memory, and their transforms would not fit into the cache.
using Tag = hn::CappedTag<float, 8>;
// Fused arithmetic gains nothing here, where loads and stores set the pace.
using F = cpu::HWY_NAMESPACE::Fft<float, Tag, false>;
using Vector = F::Vector;
using Complex = F::Complex;
inline constexpr Index lanes = F::lanes;
inline constexpr Index pitch = F::pitch;
inline constexpr int taps = GriddingKernel::taps;

HWY_INLINE Vector splat(float value) {
  return hn::Set(Tag(), value);
}

HWY_INLINE Complex scaled(const Complex& value, Vector factor) {
  return {hn::Mul(value.re, factor), hn::Mul(value.im, factor)};
}

HWY_INLINE void add_to(float* at, const Complex& value) {
  F::store(F::add(F::load(at), value), at);
}

/// Loads an element of the workspace. Lanes past the stored ones get other numbers, and go unused.
HWY_INLINE Complex load_stored(const float* at, Index stored) {
  return {hn::LoadU(Tag(), at), hn::LoadU(Tag(), at + stored)};
}

/// Stores an element of the workspace. It may spoil what follows, up to `end`.
HWY_INLINE void put_stored(const Complex& value, float* at, Index stored, const float* end) {
  if (HWY_LIKELY(at + stored + lanes <= end)) {
    hn::StoreU(value.re, Tag(), at);
    hn::StoreU(value.im, Tag(), at + stored);
  } else {
    alignas(64) std::array<float, pitch> whole;
    F::store(value, whole.data());
    for (Index i = 0; i < lanes; ++i) {
      if (i < stored) at[i] = whole[i], at[stored + i] = whole[lanes + i];
    }
  }
}

inline HWY_NOINLINE void run_twiddled(const FftStage<float>& stage, F::Dense data) {
  Prefetcher none;
  if (stage.radix == 6) {
    F::butterflies<true, true>(stage, data, data, none, std::make_index_sequence<6>());
  } else {
    F::run<true, true>(stage, data, data, none);
  }
}

inline void transform(const BlockedFft& fft, float* data) {
  Prefetcher none;
  for (const FftStage<float>& stage : fft.outer) run_twiddled(stage, {data});
  for (Index start = 0; start < std::ssize(fft.positions); start += fft.block) {
    const F::Dense block{data + start * pitch};
    for (std::size_t k = 0; k + 1 < fft.inner.size(); ++k) run_twiddled(fft.inner[k], block);
    F::run<true, false>(fft.inner.back(), block, block, none);
  }
}

}  // namespace voxmill::tomography::HWY_NAMESPACE::slice_stages
HWY_AFTER_NAMESPACE();

#endif

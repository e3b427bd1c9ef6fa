// Loads voxels as vectors of floats, computes with those, and stores them as voxels.
// Highway includes this once per target, hence the guard that toggles.
#if defined(VOXMILL_FLOAT_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXMILL_FLOAT_LANES_INL_H
#undef VOXMILL_FLOAT_LANES_INL_H
#else
#define VOXMILL_FLOAT_LANES_INL_H
#endif

#include <hwy/highway.h>

#include <cstring>

#include "base/view.h"

HWY_BEFORE_NAMESPACE();
namespace voxmill::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using Floats = hn::Vec<FloatTag>;
using IntTag = hn::RebindToSigned<FloatTag>;
using Ints = hn::Vec<IntTag>;
inline constexpr Index lanes = hn::MaxLanes(FloatTag());

/// Whether a float holds every value of the type.
template <class T>
inline constexpr bool fits_float =
    std::is_same_v<T, float> || (sizeof(T) <= 2 && !std::is_same_v<T, Bool>);

// Where Highway emulates the conversions of halves, they lose infinities and do not round.
inline constexpr bool native_halves = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2;

template <class T>
HWY_INLINE Floats load_floats(const T* from) {
  const FloatTag d;
  if constexpr (std::is_same_v<T, float>) {
    return hn::LoadU(d, from);
  } else if constexpr (!std::is_same_v<T, Half>) {
    return hn::ConvertTo(d, hn::PromoteTo(IntTag(), hn::LoadU(hn::Rebind<T, FloatTag>(), from)));
  } else if constexpr (native_halves) {
    const auto bits = hn::LoadU(hn::Rebind<std::uint16_t, FloatTag>(), &from->bits);
    return hn::PromoteTo(d, hn::BitCast(hn::Rebind<hwy::float16_t, FloatTag>(), bits));
  } else {
    std::array<float, lanes> values{};
    for (Index i = 0; i < lanes; ++i) values[i] = to_float(from[i]);
    return hn::LoadU(d, values.data());
  }
}

/// Casts as cast_voxel does.
template <class T>
HWY_INLINE void store_floats(Floats values, T* to) {
  const FloatTag d;
  if constexpr (std::is_same_v<T, float>) {
    hn::StoreU(values, d, to);
  } else if constexpr (!std::is_same_v<T, Half>) {
    const hn::Rebind<T, FloatTag> narrow;
    const Floats low = hn::Set(d, std::numeric_limits<T>::min());
    const Floats high = hn::Set(d, std::numeric_limits<T>::max());
    const Floats numbers = hn::IfThenZeroElse(hn::IsNaN(values), values);
    hn::StoreU(hn::DemoteTo(narrow, hn::NearestInt(hn::Clamp(numbers, low, high))), narrow, to);
  } else if constexpr (native_halves) {
    const hn::Rebind<std::uint16_t, FloatTag> narrow;
    const auto halves = hn::DemoteTo(hn::Rebind<hwy::float16_t, FloatTag>(), values);
    hn::StoreU(hn::BitCast(narrow, halves), narrow, &to->bits);
  } else {
    std::array<float, lanes> floats{};
    hn::StoreU(values, d, floats.data());
    for (Index i = 0; i < lanes; ++i) to[i] = to_half(floats[i]);
  }
}

template <std::size_t Count>
HWY_INLINE Floats polynomial(Floats x, const std::array<float, Count>& from_highest) {
  const FloatTag d;
  Floats sum = hn::Set(d, from_highest[0]);
  for (std::size_t i = 1; i < Count; ++i)
    sum = hn::Add(hn::Mul(sum, x), hn::Set(d, from_highest[i]));
  return sum;
}

/// The binary logarithm of a positive, normal number. Highway's own functions fuse multiplications
/// where they can, and so differ between machines.
HWY_INLINE Floats log2_of(Floats u) {
  const FloatTag d;
  const IntTag di;
  // u = m 2^e, with m between sqrt(1/2) and sqrt(2). Then log m = 2 atanh((m - 1) / (m + 1)).
  const Ints bits = hn::BitCast(di, u);
  const Ints e = hn::ShiftRight<23>(hn::Sub(bits, hn::Set(di, 0x3F3504F3)));
  const Floats m = hn::BitCast(d, hn::Sub(bits, hn::ShiftLeft<23>(e)));
  const Floats s = hn::Div(hn::Sub(m, hn::Set(d, 1)), hn::Add(m, hn::Set(d, 1)));
  constexpr float two_over_ln2 = 2.8853900818F;
  constexpr std::array odd_terms{two_over_ln2 / 9, two_over_ln2 / 7, two_over_ln2 / 5,
                                 two_over_ln2 / 3, two_over_ln2};
  return hn::Add(hn::ConvertTo(d, e), hn::Mul(s, polynomial(hn::Mul(s, s), odd_terms)));
}

/// Writes `function` of each voxel. The end of the row goes through the same vector code, so that a
/// result cannot depend on where rows are cut.
template <class From, class To, class Function>
HWY_INLINE void map_floats(const From* in, To* out, Index count, const Function& function) {
  Index i = 0;
  for (; i + lanes <= count; i += lanes) store_floats(function(load_floats(in + i)), out + i);
  if (i == count) return;
  std::array<From, lanes> last_in{};
  std::array<To, lanes> last_out{};
  std::copy(in + i, in + count, last_in.begin());
  store_floats(function(load_floats(last_in.data())), last_out.data());
  std::copy_n(last_out.begin(), count - i, out + i);
}

}  // namespace voxmill::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

// Loads voxels as vectors of floats, and stores such vectors as voxels.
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

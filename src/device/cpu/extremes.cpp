#include "device/cpu/kernels.h"
#include "device/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/extremes.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace voxmill::cpu::HWY_NAMESPACE {
namespace {

/// Floats are compared by their bits, as integers, which the compiler vectorises.
template <class T>
void extremes_of_run(const std::byte* run, Index count, Extremes& extremes) {
  using Key = SortKey<T>;
  using Signed = std::make_signed_t<Key>;
  constexpr Signed most = std::numeric_limits<Signed>::max();
  if constexpr (is_float_voxel<T>) {
    constexpr auto infinity = static_cast<Signed>(sizeof(T) == 2   ? 0x7C00
                                                  : sizeof(T) == 4 ? 0x7F800000
                                                                   : 0x7FF0000000000000);
    const auto* const bits = reinterpret_cast<const Signed*>(run);
    Signed least = most;
    Signed greatest = ~most;
    for (Index i = 0; i < count; ++i) {
      const auto key = static_cast<Signed>(bits[i] ^ ((bits[i] >> (8 * sizeof(T) - 1)) & most));
      least = std::min(least, key);
      greatest = std::max(greatest, key);
    }
    if (least <= ~infinity || greatest >= infinity) {
      least = most;
      greatest = ~most;
      for (Index i = 0; i < count; ++i) {
        const auto key = static_cast<Signed>(bits[i] ^ ((bits[i] >> (8 * sizeof(T) - 1)) & most));
        const auto skip = static_cast<Signed>((bits[i] & most) >= infinity ? -1 : 0);
        least = std::min(least, static_cast<Signed>((key & ~skip) | (most & skip)));
        greatest = std::max(greatest, static_cast<Signed>((key & ~skip) | (~most & skip)));
      }
    }
    if (least > greatest) return;
    extremes.add({static_cast<Key>(least ^ top_bit<T>), static_cast<Key>(greatest ^ top_bit<T>)});
  } else {
    const auto* const voxels = reinterpret_cast<const T*>(run);
    auto least = number(voxels[0]);
    auto greatest = least;
    for (Index i = 0; i < count; ++i) {
      const auto value = number(voxels[i]);
      least = value < least ? value : least;
      greatest = value > greatest ? value : greatest;
    }
    extremes.add({to_key(least), to_key(greatest)});
  }
}

ExtremesKernel select_extremes(DType dtype) {
  return visit_real(dtype, []<class T>(T) -> ExtremesKernel { return &extremes_of_run<T>; });
}

}  // namespace
}  // namespace voxmill::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxmill::cpu {

HWY_EXPORT(select_extremes);

Extremes find_extremes(const View& voxels) {
  const ExtremesKernel kernel = HWY_DYNAMIC_DISPATCH(select_extremes)(voxels.dtype);
  Extremes extremes;
  for_each_run(voxels, voxels, [&](const std::byte* run, const std::byte* /*same*/, Index count) {
    kernel(run, count, extremes);
  });
  return extremes;
}

}  // namespace voxmill::cpu
#endif

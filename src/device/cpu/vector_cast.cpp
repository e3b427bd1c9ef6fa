#include "device/cpu/kernels.h"
#include "device/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/vector_cast.cpp"
#include <hwy/foreach_target.h>

#include "device/cpu/float_lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxmill::cpu::HWY_NAMESPACE {
namespace {

struct Unchanged {
  Floats operator()(Floats values) const { return values; }
};

template <class From, class To>
void cast_row(const std::byte* in, std::byte* out, Index count) {
  map_floats(reinterpret_cast<const From*>(in), reinterpret_cast<To*>(out), count, Unchanged());
}

CastKernel select_cast(DType from, DType to) {
  return visit_real(from, [to]<class From>(From) {
    return visit_real(to, []<class To>(To) -> CastKernel {
      if constexpr (fits_float<From> && fits_float<To>) return &cast_row<From, To>;
      return nullptr;
    });
  });
}

}  // namespace
}  // namespace voxmill::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxmill::cpu {

HWY_EXPORT(select_cast);

CastKernel find_vector_cast(DType from, DType to) {
  return HWY_DYNAMIC_DISPATCH(select_cast)(from, to);
}

}  // namespace voxmill::cpu
#endif

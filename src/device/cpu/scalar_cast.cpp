#include "device/cpu/kernels.h"

namespace voxmill::cpu {
namespace {

template <class From, class To>
void cast_row(const std::byte* in, std::byte* out, Index count) {
  const auto* const from = reinterpret_cast<const From*>(in);
  auto* const to = reinterpret_cast<To*>(out);
  for (Index i = 0; i < count; ++i) to[i] = cast_voxel<To>(from[i]);
}

}  // namespace

CastKernel find_scalar_cast(DType from, DType to) {
  return visit_real(from, [to]<class From>(From) {
    return visit_real(to, []<class To>(To) -> CastKernel { return &cast_row<From, To>; });
  });
}

}  // namespace voxmill::cpu

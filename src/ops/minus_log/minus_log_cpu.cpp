#include "base/view.h"
#include "device/cpu/float_lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxmill::HWY_NAMESPACE {
namespace {

using namespace cpu::HWY_NAMESPACE;

void minus_log_row(const std::byte* in, std::byte* out, Index count) {
  map_floats(reinterpret_cast<const float*>(in), reinterpret_cast<float*>(out), count,
             [](Floats q) HWY_ATTR {
               const FloatTag d;
               const Floats log = log2_of(hn::Clamp(q, hn::Set(d, 1e-6F), hn::Set(d, 10)));
               return hn::IfThenElse(hn::IsNaN(q), q,
                                     hn::Sub(hn::Zero(d), hn::Mul(log, hn::Set(d, 0.6931471806F))));
             });
}

}  // namespace
}  // namespace voxmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxmill {

HWY_EXPORT(minus_log_row);

void minus_log_on_cpu(const View& from, const View& to) {
  for_each_run(from, to, [](const std::byte* in, std::byte* out, Index count) {
    HWY_DYNAMIC_DISPATCH(minus_log_row)(in, out, count);
  });
}

}  // namespace voxmill
#endif

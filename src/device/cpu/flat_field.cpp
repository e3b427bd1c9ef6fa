#include "device/cpu/kernels.h"
#include "device/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/flat_field.cpp"
#include <hwy/foreach_target.h>

#include "device/cpu/float_lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxmill::cpu::HWY_NAMESPACE {
namespace {

/// The darks and then the flats.
using Rows = std::array<const float*, 4>;

template <bool TwoDarks>
struct Quotient {
  explicit Quotient(const FrameCorrection& correction)
      : dark_weight(hn::Set(FloatTag(), correction.dark_weight)),
        first_weight(hn::Set(FloatTag(), correction.flat_weights[0])),
        second_weight(hn::Set(FloatTag(), correction.flat_weights[1])),
        nan_value(hn::Set(FloatTag(), correction.nan_value.value_or(0))),
        replaces(correction.nan_value.has_value()) {}

  HWY_INLINE Floats operator()(Floats x, const Rows& rows, Index i, Findings& findings) const {
    const FloatTag d;
    Floats dark = hn::LoadU(d, rows[0] + i);
    if constexpr (TwoDarks)
      dark = hn::Add(dark, hn::Mul(dark_weight, hn::Sub(hn::LoadU(d, rows[1] + i), dark)));
    const Floats flat = hn::Add(hn::Mul(first_weight, hn::LoadU(d, rows[2] + i)),
                                hn::Mul(second_weight, hn::LoadU(d, rows[3] + i)));
    const Floats q = hn::Div(hn::Sub(x, dark), flat);
    const auto usual =
        hn::And(hn::Gt(q, hn::Zero(d)), hn::Le(q, hn::Set(d, std::numeric_limits<float>::max())));
    if (HWY_LIKELY(hn::AllTrue(d, usual))) return q;
    const auto finite = hn::IsFinite(q);
    findings.not_finite += lanes - static_cast<Index>(hn::CountTrue(d, finite));
    findings.not_positive += static_cast<Index>(hn::CountTrue(d, hn::AndNot(usual, finite)));
    return replaces ? hn::IfThenElse(finite, q, nan_value) : q;
  }

  Floats dark_weight, first_weight, second_weight, nan_value;
  bool replaces;
};

template <class T, bool TwoDarks>
Findings correct_frame(const View& from, const View& to, const FrameCorrection& correction) {
  const Quotient<TwoDarks> quotient(correction);
  const std::array views{&correction.darks[0], &correction.darks[1], &correction.flats[0],
                         &correction.flats[1]};
  const Index count = to.box.extent(axis_x);
  Findings findings;
  for (Index y = 0; y < to.box.extent(axis_y); ++y) {
    const auto* const in = reinterpret_cast<const T*>(from.data + y * from.strides[axis_y]);
    auto* const out = reinterpret_cast<float*>(to.data + y * to.strides[axis_y]);
    Rows rows{};
    for (std::size_t k = 0; k < rows.size(); ++k)
      rows[k] = reinterpret_cast<const float*>(views[k]->data + y * views[k]->strides[axis_y]);
    Index i = 0;
    for (; i + lanes <= count; i += lanes)
      store_floats(quotient(load_floats(in + i), rows, i, findings), out + i);
    if (i == count) continue;
    // The end goes through the same code, beside pixels that are 1 over 1.
    std::array<T, lanes> last_in{};
    std::array<std::array<float, lanes>, 5> last{};
    std::copy(in + i, in + count, last_in.begin());
    for (std::size_t k = 0; k < rows.size(); ++k) {
      last[k].fill(k < 2 ? -1 : 1);
      std::copy(rows[k] + i, rows[k] + count, last[k].begin());
      rows[k] = last[k].data();
    }
    store_floats(quotient(load_floats(last_in.data()), rows, 0, findings), last[4].data());
    std::copy_n(last[4].begin(), count - i, out + i);
  }
  return findings;
}

FlatFieldKernel select_flat_field(DType dtype, bool two_darks) {
  return visit_real(dtype, [=]<class T>(T) -> FlatFieldKernel {
    if constexpr (fits_float<T>)
      return two_darks ? &correct_frame<T, true> : &correct_frame<T, false>;
    return nullptr;
  });
}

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
}  // namespace voxmill::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxmill::cpu {

HWY_EXPORT(select_flat_field);
HWY_EXPORT(minus_log_row);

Findings flat_field(const View& from, const View& to, const FrameCorrection& correction) {
  const auto kernel_for = [&](DType dtype) {
    return HWY_DYNAMIC_DISPATCH(select_flat_field)(dtype, correction.dark_weight != 0);
  };
  if (const FlatFieldKernel kernel = kernel_for(from.dtype)) return kernel(from, to, correction);
  cpu_device().convert(from, to);
  return kernel_for(DType::float32)(to, to, correction);
}

void minus_log(const View& from, const View& to) {
  for_each_run(from, to, [](const std::byte* in, std::byte* out, Index count) {
    HWY_DYNAMIC_DISPATCH(minus_log_row)(in, out, count);
  });
}

}  // namespace voxmill::cpu
#endif

#include "device/cpu/float_lanes-inl.h"
#include "ops/normalize/curve.h"

HWY_BEFORE_NAMESPACE();
namespace voxmill::HWY_NAMESPACE {
namespace {

using namespace cpu::HWY_NAMESPACE;

/// Takes u ^ gamma for u >= 0, as 2 ^ (gamma log2 u). It is exact at 0 and 1.
HWY_INLINE Floats power(Floats u, Floats gamma) {
  const FloatTag d;
  const IntTag di;
  const Floats y = hn::Clamp(hn::Mul(log2_of(u), gamma), hn::Set(d, -127), hn::Set(d, 128));
  // Adding 1.5 * 2^23 rounds to a whole number, and leaves that in the low bits.
  const Floats shifted = hn::Add(y, hn::Set(d, 12582912.0F + 127));
  const Floats fraction = hn::Sub(y, hn::Sub(shifted, hn::Set(d, 12582912.0F + 127)));
  const Floats whole = hn::BitCast(d, hn::ShiftLeft<23>(hn::BitCast(di, shifted)));
  constexpr std::array taylor{1.5403530e-4F, 1.3333558e-3F, 9.6181291e-3F, 5.5504109e-2F,
                              2.4022651e-1F, 6.9314718e-1F, 1.0F};
  const Floats result = hn::Mul(polynomial(fraction, taylor), whole);
  return hn::IfThenElse(hn::And(hn::IsFinite(u), hn::Gt(u, hn::Zero(d))), result, u);
}

/// Comparisons are ordered so that NaN passes through.
template <bool Gamma>
struct Curve {
  explicit Curve(const Normalization& n, const FloatRamp& ramp)
      : low(hn::Set(FloatTag(), ramp.low)),
        low_rest(hn::Set(FloatTag(), ramp.low_rest)),
        width(hn::Set(FloatTag(), ramp.width)),
        gamma(hn::Set(FloatTag(), static_cast<float>(n.gamma))),
        ceiling(hn::Set(FloatTag(), static_cast<float>(n.ceiling))),
        first(hn::Set(FloatTag(), static_cast<float>(n.first))),
        last(hn::Set(FloatTag(), static_cast<float>(n.last))),
        span(hn::Set(FloatTag(), static_cast<float>(n.last - n.first))),
        moves(n.first != 0) {}

  HWY_INLINE Floats operator()(Floats x) const {
    const FloatTag d;
    Floats v = hn::Div(hn::Sub(hn::Sub(x, low), low_rest), width);
    v = hn::IfThenZeroElse(hn::Le(v, hn::Zero(d)), v);
    if constexpr (Gamma) v = power(v, gamma);
    v = hn::IfThenElse(hn::Gt(v, ceiling), ceiling, v);
    if (!moves) return hn::Mul(v, span);
    return hn::IfThenElse(hn::Eq(v, hn::Set(d, 1)), last, hn::Add(first, hn::Mul(v, span)));
  }

  Floats low, low_rest, width, gamma, ceiling, first, last, span;
  bool moves;
};

template <class T, bool Gamma>
void in_floats(const std::byte* in, float* out, Index count, const Normalization& n,
               const FloatRamp& ramp) {
  map_floats(reinterpret_cast<const T*>(in), out, count, Curve<Gamma>(n, ramp));
}

/// Scales in doubles, for voxels or limits that floats cannot hold. Only the curve takes floats.
template <class T, bool Gamma>
void in_doubles(const std::byte* in, float* out, Index count, const Normalization& n,
                const FloatRamp& /*ramp*/) {
  constexpr Index piece = 1024;
  const auto* const voxels = reinterpret_cast<const T*>(in);
  const double half = std::isfinite(n.high - n.low) ? 1 : 0.5;
  const double low = half * n.low;
  const double width = half * n.high - low;
  for (Index start = 0; start < count; start += piece) {
    const Index end = std::min(start + piece, count);
    for (Index i = start; i < end; ++i) {
      const auto x = static_cast<double>(number(voxels[i]));
      out[i] = static_cast<float>(width > 0 ? (half * x - low) / width : std::isnan(x) ? x : 0);
    }
    in_floats<float, Gamma>(reinterpret_cast<const std::byte*>(out + start), out + start,
                            end - start, n, {});
  }
}

using NormalizeKernel = void (*)(const std::byte* in, float* out, Index count, const Normalization&,
                                 const FloatRamp&);

NormalizeKernel select_normalize(DType dtype, bool floats_suffice, bool gamma) {
  return visit_real(dtype, [=]<class T>(T) -> NormalizeKernel {
    if constexpr (fits_float<T>) {
      if (floats_suffice) return gamma ? &in_floats<T, true> : &in_floats<T, false>;
    }
    return gamma ? &in_doubles<T, true> : &in_doubles<T, false>;
  });
}

}  // namespace
}  // namespace voxmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxmill {

HWY_EXPORT(select_normalize);

void apply_curve_on_cpu(const View& from, const View& to, const Normalization& n) {
  const std::optional<FloatRamp> ramp = float_ramp(n);
  const auto kernel =
      HWY_DYNAMIC_DISPATCH(select_normalize)(from.dtype, ramp.has_value(), n.gamma != 1);
  for_each_run(from, to, [&](const std::byte* in, std::byte* out, Index count) {
    kernel(in, reinterpret_cast<float*>(out), count, n, ramp.value_or(FloatRamp{}));
  });
}

}  // namespace voxmill
#endif

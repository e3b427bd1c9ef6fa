// Takes the mean, min or max of blocks. It folds the rows into one, and then each run of `factor`
// voxels of that row.

#include <complex>

#include "device/cpu/kernels.h"
#include "device/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/fold.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace voxmill::cpu::HWY_NAMESPACE {
namespace {

/// Takes means of integers in a `Sum` that cannot overflow, and rounds half to even.
template <class T, class Sum>
struct IntegerMean {
  using Value = Sum;
  static Sum lift(T voxel) { return number(voxel); }
  static Sum join(Sum a, Sum b) { return a + b; }
  static T finish(Sum sum, Index count) {
    const auto n = static_cast<Sum>(count);
    const auto bits = static_cast<std::uint64_t>(count);
    Sum floor = std::has_single_bit(bits) ? sum >> std::countr_zero(bits) : sum / n;
    if (floor * n > sum) --floor;
    const Sum twice_rest = 2 * (sum - floor * n);
    floor += twice_rest + (floor & 1) > n ? 1 : 0;
    return static_cast<T>(floor);
  }
};

template <class T>
struct FloatMean {
  using Value = double;
  static double lift(T voxel) { return number(voxel); }
  static double join(double a, double b) { return a + b; }
  static T finish(double sum, Index count) {
    return cast_voxel<T>(sum / static_cast<double>(count));
  }
};

template <class T>
struct ComplexMean {
  using Value = std::complex<double>;
  static Value lift(T voxel) { return voxel; }
  static Value join(Value a, Value b) { return a + b; }
  static T finish(Value sum, Index count) { return T(sum / static_cast<double>(count)); }
};

/// As in NumPy, a NaN wins.
template <class T, bool Greatest>
struct Extreme {
  using Value = decltype(number(T{}));
  static Value lift(T voxel) { return number(voxel); }
  static Value join(Value a, Value b) {
    bool take = Greatest ? b > a : b < a;
    if constexpr (std::is_floating_point_v<Value>) take |= std::isnan(b);
    return take ? b : a;
  }
  static T finish(Value value, Index /*count*/) { return cast_voxel<T>(value); }
};

template <class T, class Fold>
void fold(const RowBlocks& blocks) {
  using Value = typename Fold::Value;
  Value* const HWY_RESTRICT folded = reinterpret_cast<Value*>(blocks.work);
  const Index width = blocks.width;
  const Index factor = blocks.factor;
  const auto* row = reinterpret_cast<const T*>(blocks.rows[0]);
  for (Index i = 0; i < width; ++i) folded[i] = Fold::lift(row[i]);
  for (const std::byte* const next : blocks.rows.subspan(1)) {
    row = reinterpret_cast<const T*>(next);
    for (Index i = 0; i < width; ++i) folded[i] = Fold::join(folded[i], Fold::lift(row[i]));
  }
  T* const out = reinterpret_cast<T*>(blocks.out);
  const Index rows = std::ssize(blocks.rows);
  Index j = 0;
  if (factor == 2) {  // with a constant stride the compiler vectorises the loop
    for (const Index end = std::min(blocks.count, width / 2); j < end; ++j) {
      out[j] = Fold::finish(Fold::join(folded[2 * j], folded[2 * j + 1]), 2 * rows);
    }
  }
  for (const Index end = blocks.count; j < end; ++j) {
    const Index size = std::min(factor, width - j * factor);
    Value value = folded[j * factor];
    for (Index k = 1; k < size; ++k) value = Fold::join(value, folded[j * factor + k]);
    out[j] = Fold::finish(value, size * rows);
  }
}

template <class T>
void mean(const RowBlocks& blocks) {
  const Index block = std::ssize(blocks.rows) * std::min(blocks.factor, blocks.width);
  if constexpr (std::is_floating_point_v<decltype(number(T{}))>) {
    fold<T, FloatMean<T>>(blocks);
  } else if (sizeof(T) <= 2 && block < (1 << 14)) {
    fold<T, IntegerMean<T, std::int32_t>>(blocks);
  } else if (sizeof(T) <= 4 && block < (1 << 30)) {
    fold<T, IntegerMean<T, std::int64_t>>(blocks);
  } else {
    fold<T, IntegerMean<T, Int128>>(blocks);
  }
}

ReduceKernel select_fold(DType dtype, BlockMethod method) {
  if (is_complex(dtype) && method == BlockMethod::mean) {
    using Single = std::complex<float>;
    using Double = std::complex<double>;
    return dtype == DType::complex64 ? &fold<Single, ComplexMean<Single>>
                                     : &fold<Double, ComplexMean<Double>>;
  }
  return visit_real(dtype, [method]<class T>(T) -> ReduceKernel {
    if (method == BlockMethod::mean) return &mean<T>;
    return method == BlockMethod::max ? &fold<T, Extreme<T, true>> : &fold<T, Extreme<T, false>>;
  });
}

}  // namespace
}  // namespace voxmill::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxmill::cpu {

HWY_EXPORT(select_fold);

ReduceKernel find_fold(DType dtype, BlockMethod method) {
  return HWY_DYNAMIC_DISPATCH(select_fold)(dtype, method);
}

}  // namespace voxmill::cpu
#endif

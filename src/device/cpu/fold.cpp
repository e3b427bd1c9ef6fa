// Mean, min and max of blocks: fold the rows into one, then each run of `factor` voxels of that.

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

namespace hn = hwy::HWY_NAMESPACE;

/// Integer means in a `Sum` that cannot overflow, rounded half to even.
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
    return static_cast<T>(floor + (twice_rest + (floor & 1) > n ? 1 : 0));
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

/// Writes the output voxels from `first` on.
template <class T, class Fold>
void fold_from(const RowBlocks& blocks, Index first) {
  using Value = typename Fold::Value;
  Value* const HWY_RESTRICT folded = reinterpret_cast<Value*>(blocks.work);
  const Index width = blocks.width;
  const Index factor = blocks.factor;
  const Index start = first * factor;
  const auto* row = reinterpret_cast<const T*>(blocks.rows[0]);
  for (Index i = start; i < width; ++i) folded[i] = Fold::lift(row[i]);
  for (const std::byte* const next : blocks.rows.subspan(1)) {
    row = reinterpret_cast<const T*>(next);
    for (Index i = start; i < width; ++i) folded[i] = Fold::join(folded[i], Fold::lift(row[i]));
  }
  T* const out = reinterpret_cast<T*>(blocks.out);
  const Index rows = std::ssize(blocks.rows);
  Index j = first;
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

template <class T, class Fold>
void fold(const RowBlocks& blocks) {
  fold_from<T, Fold>(blocks, 0);
}

#if HWY_TARGET != HWY_SCALAR

/// The means of the pairs in one vector's worth of each row, from voxel `at` on, in wide lanes.
template <class T, int Rows>
HWY_INLINE auto pair_means(const RowBlocks& blocks, Index at) {
  const hn::ScalableTag<T> d;
  const hn::RepartitionToWide<decltype(d)> wide;
  constexpr int bits = 8 * sizeof(T);
  constexpr int shift = std::countr_zero(2U * Rows);
  auto sum = hn::Zero(wide);
  for (int r = 0; r < Rows; ++r) {
    const auto* const row = reinterpret_cast<const T*>(blocks.rows[r]);
    const auto pairs = hn::BitCast(wide, hn::LoadU(d, row + at));
    sum = hn::Add(sum, hn::Add(hn::ShiftRight<bits>(pairs),
                               hn::ShiftRight<bits>(hn::ShiftLeft<bits>(pairs))));
  }
  const auto odd = hn::And(hn::ShiftRight<shift>(sum), hn::Set(wide, 1));
  const auto means = hn::ShiftRight<shift>(hn::Add(hn::Add(sum, odd), hn::Set(wide, Rows - 1)));
  return hn::BitCast(d, means);
}

/// Halves a row in whole vectors, and returns how many voxels that wrote.
template <class T, int Rows>
Index halve(const RowBlocks& blocks) {
  const Index count = std::min(blocks.count, blocks.width / 2);
  T* const out = reinterpret_cast<T*>(blocks.out);
  Index j = 0;
  if constexpr (std::is_same_v<T, float>) {
    // The same additions in the same order as FloatMean, which does the rest of the row.
    const hn::ScalableTag<double> wide;
    const hn::Rebind<float, decltype(wide)> d;
    constexpr Index step = hn::MaxLanes(wide);
    for (; j + step <= count; j += step) {
      const float* row = reinterpret_cast<const float*>(blocks.rows[0]) + 2 * j;
      auto low = hn::PromoteTo(wide, hn::LoadU(d, row));
      auto high = hn::PromoteTo(wide, hn::LoadU(d, row + step));
      for (int r = 1; r < Rows; ++r) {
        row = reinterpret_cast<const float*>(blocks.rows[r]) + 2 * j;
        low = hn::Add(low, hn::PromoteTo(wide, hn::LoadU(d, row)));
        high = hn::Add(high, hn::PromoteTo(wide, hn::LoadU(d, row + step)));
      }
      const auto sum = hn::Add(hn::ConcatEven(wide, high, low), hn::ConcatOdd(wide, high, low));
      hn::StoreU(hn::DemoteTo(d, hn::Mul(sum, hn::Set(wide, 0.5 / Rows))), d, out + j);
    }
  } else {
    const hn::ScalableTag<T> d;
    constexpr Index step = hn::MaxLanes(d);
    for (; j + step <= count; j += step) {
      const auto low = pair_means<T, Rows>(blocks, 2 * j);
      const auto high = pair_means<T, Rows>(blocks, 2 * j + step);
      hn::StoreU(hn::ConcatEven(d, high, low), d, out + j);
    }
  }
  return j;
}

#endif

template <class T>
void mean(const RowBlocks& blocks) {
  Index done = 0;
#if HWY_TARGET != HWY_SCALAR
  if constexpr (std::is_arithmetic_v<T> && sizeof(T) <= 4) {
    if (blocks.factor == 2 && blocks.rows.size() == 4) done = halve<T, 4>(blocks);
    if (blocks.factor == 2 && blocks.rows.size() == 2) done = halve<T, 2>(blocks);
    if (done == blocks.count) return;
  }
#endif
  const Index block = std::ssize(blocks.rows) * std::min(blocks.factor, blocks.width);
  if constexpr (std::is_floating_point_v<decltype(number(T{}))>) {
    fold_from<T, FloatMean<T>>(blocks, done);
  } else if (sizeof(T) <= 2 && block < (1 << 14)) {
    fold_from<T, IntegerMean<T, std::int32_t>>(blocks, done);
  } else if (sizeof(T) <= 4 && block < (1 << 30)) {
    fold_from<T, IntegerMean<T, std::int64_t>>(blocks, done);
  } else {
    fold_from<T, IntegerMean<T, Int128>>(blocks, done);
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

// Extremes of any type, and evenly spaced bins of floats.

#include "device/cpu/kernels.h"
#include "device/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/measure.cpp"
#include <hwy/foreach_target.h>

#include "device/cpu/float_lanes-inl.h"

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

/// Floats place a value to within `margin` bins. Where that leaves a doubt, the edges decide.
void count_even_bins(const float* values, Index count, const EvenBins& bins, Index* counts) {
  const FloatTag d;
  const IntTag di;
  const double* const edges = bins.binning.edges.data();
  const Index above = std::ssize(bins.binning.edges);
  const Floats low = hn::Set(d, bins.low);
  const Floats scale = hn::Set(d, bins.scale);
  const Floats top = hn::Set(d, static_cast<float>(above));
  const Floats under = hn::Set(d, 1 - bins.margin);
  const Floats over = hn::Set(d, 1 + bins.margin);
  constexpr Index batch = 512;
  std::array<std::int32_t, batch> counters{};
  Index done = 0;
  while (count - done >= lanes) {
    const Index size = std::min(batch, (count - done) / lanes * lanes);
    for (Index i = 0; i < size; i += lanes) {
      const Floats x = hn::LoadU(d, values + done + i);
      const auto nan = hn::IsNaN(x);
      const Floats place = hn::Mul(hn::Sub(hn::IfThenZeroElse(nan, x), low), scale);
      const Ints least = hn::ConvertTo(di, hn::Clamp(hn::Add(place, under), hn::Zero(d), top));
      const Ints most = hn::ConvertTo(di, hn::Clamp(hn::Add(place, over), hn::Zero(d), top));
      hn::StoreU(least, di, &counters[i]);
      if (HWY_LIKELY(hn::AllTrue(di, hn::Eq(least, most)) && hn::AllFalse(d, nan))) continue;
      for (Index k = i; k < i + lanes; ++k) {
        const double value = values[done + k];
        const Index counter = counters[k];
        const bool next = counter < above && value >= edges[std::min(counter, above - 1)];
        counters[k] =
            static_cast<std::int32_t>(std::isnan(value) ? above + 1 : counter + (next ? 1 : 0));
      }
    }
    // Two sets of counts, so that neighbours in one bin do not wait for each other.
    Index* const second = counts + above + 2;
    for (Index i = 0; i + 1 < size; i += 2) {
      ++counts[counters[i]];
      ++second[counters[i + 1]];
    }
    if (size % 2 != 0) ++counts[counters[size - 1]];
    done += size;
  }
  for (; done < count; ++done) ++counts[bins.binning.counter_of(values[done])];
}

}  // namespace
}  // namespace voxmill::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxmill::cpu {

HWY_EXPORT(select_extremes);
HWY_EXPORT(count_even_bins);

Extremes find_extremes(const View& voxels) {
  const ExtremesKernel kernel = HWY_DYNAMIC_DISPATCH(select_extremes)(voxels.dtype);
  Extremes extremes;
  for_each_run(voxels, voxels, [&](const std::byte* run, const std::byte* /*same*/, Index count) {
    kernel(run, count, extremes);
  });
  return extremes;
}

void count_bins(const View& voxels, const Binning& binning, std::span<Index> counts) {
  const double low = binning.edges.front();
  const double high = binning.edges.back();
  const auto bins = static_cast<double>(binning.edges.size() - 1);
  const double scale = bins / (high - low);
  // The rounding of `low` to a float, and four roundings of a number up to `bins`.
  const double margin = 0x1p-23 * (std::abs(low) * scale + 4 * (bins + 2));
  if (voxels.dtype != DType::float32 || !binning.even || !(margin < 0.25) || scale > 1e30 ||
      std::max(-low, high) > 1e30) {
    count_bins_singly(voxels, binning, counts);
    return;
  }
  const EvenBins even{binning, static_cast<float>(low), static_cast<float>(scale),
                      static_cast<float>(margin)};
  for_each_run(voxels, voxels, [&](const std::byte* run, const std::byte* /*same*/, Index count) {
    HWY_DYNAMIC_DISPATCH(count_even_bins)(reinterpret_cast<const float*>(run), count, even,
                                          counts.data());
  });
}

}  // namespace voxmill::cpu
#endif

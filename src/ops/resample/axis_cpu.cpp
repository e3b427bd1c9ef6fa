// Resamples along one axis. Along z or y it adds whole rows, and along x it gathers voxels.

#include <cstring>

#include "device/cpu/float_lanes-inl.h"
#include "ops/resample/axis.h"

HWY_BEFORE_NAMESPACE();
namespace voxmill::HWY_NAMESPACE {
namespace {

using namespace cpu::HWY_NAMESPACE;

template <class T>
const T* weights_of(const Taps& taps) {
  if constexpr (std::is_same_v<T, float>) {
    return taps.float_weights.data();
  } else {
    return taps.weights.data();
  }
}

/// Adds the other taps to the first. An infinite first tap stays, as the sum would be NaN.
template <class Vector>
HWY_INLINE Vector finish(Vector first, Vector rest) {
  return hn::IfThenElse(hn::IsInf(first), first, hn::Add(first, rest));
}

template <class T>
struct Row {
  const T* voxels;
  T weight;
};

/// Writes whole vectors from `at` on, and returns where they end. `Rows` is 0 if the number of rows
/// is known only at run time.
template <std::size_t Rows, class Tag, class T>
HWY_INLINE Index mix_vectors(Tag d, std::span<const Row<T>> given, T* out, Index at, Index count) {
  std::array<Row<T>, Rows> local{};  // The stores to `out` cannot alias this copy.
  std::copy_n(given.begin(), Rows, local.begin());
  const Row<T>* const rows = Rows > 0 ? local.data() : given.data();
  const std::size_t size = Rows > 0 ? Rows : given.size();
  for (const Index step = hn::MaxLanes(d); at + step <= count; at += step) {
    const auto first = hn::LoadU(d, rows[0].voxels + at);
    auto rest =
        hn::Mul(hn::Sub(hn::LoadU(d, rows[1].voxels + at), first), hn::Set(d, rows[1].weight));
    for (std::size_t k = 2; k < size; ++k) {
      const auto difference = hn::Sub(hn::LoadU(d, rows[k].voxels + at), first);
      rest = hn::Add(rest, hn::Mul(difference, hn::Set(d, rows[k].weight)));
    }
    hn::StoreU(finish(first, rest), d, out + at);
  }
  return at;
}

template <class T>
void mix_rows(std::span<const Row<T>> rows, T* out, Index count) {
  if (rows.size() == 1) {
    std::copy_n(rows[0].voxels, count, out);
    return;
  }
  const hn::ScalableTag<T> d;
  const Index done = rows.size() == 2   ? mix_vectors<2>(d, rows, out, 0, count)
                     : rows.size() == 4 ? mix_vectors<4>(d, rows, out, 0, count)
                                        : mix_vectors<0>(d, rows, out, 0, count);
  mix_vectors<0>(hn::CappedTag<T, 1>(), rows, out, done, count);
}

template <class T>
void across_rows(const View& from, const View& to, int axis, const Taps& taps, Scratch& scratch) {
  Scratch::Frame frame(scratch);
  const auto rows = frame.take_array<Row<T>>(taps.width);
  const T* const weights = weights_of<T>(taps);
  // Along z, the rows of a plane that follow one another in both views are one long row.
  const bool planes =
      axis == axis_z && std::max(first_dense_axis(from), first_dense_axis(to)) <= axis_y;
  const Index count = to.box.extent(axis_x) * (planes ? to.box.extent(axis_y) : 1);
  Box lines = to.box;
  lines.end[axis_x] = lines.begin[axis_x] + 1;
  if (planes) lines.end[axis_y] = lines.begin[axis_y] + 1;
  for_each_position(lines, [&](Shape at) HWY_ATTR {
    T* const out = reinterpret_cast<T*>(to.at(at));
    const Index j = std::exchange(at[axis], from.box.begin[axis]);
    const std::byte* const first = from.at(at);
    std::size_t used = 0;
    for (Index k = 0, tap = j; k < taps.width && (k == 0 || weights[tap] != 0);
         ++k, tap += taps.outputs) {
      const Index offset = (taps.positions[tap] - at[axis]) * from.strides[axis];
      rows[used++] = {reinterpret_cast<const T*>(first + offset), weights[tap]};
    }
    mix_rows<T>(rows.first(used), out, count);
  });
}

/// `in` starts at input position `start`, and `out` at output `begin`.
template <class T>
HWY_INLINE void gather_row(const T* in, Index start, const Taps& taps, T* out, Index begin,
                           Index count) {
  using Tag = hn::ScalableTag<T>;
  const Tag d;
  const hn::RebindToSigned<Tag> di;
  const hn::Rebind<std::int32_t, Tag> d32;
  const auto origin = hn::Set(d32, static_cast<std::int32_t>(start));
  const auto fetch = [&](const std::int32_t* positions) HWY_ATTR {
    const auto offsets = hn::Sub(hn::LoadU(d32, positions), origin);
    if constexpr (sizeof(T) == 4) {
      return hn::GatherIndex(d, in, hn::BitCast(di, offsets));
    } else {
      return hn::GatherIndex(d, in, hn::PromoteTo(di, offsets));
    }
  };
  const std::int32_t* const positions = taps.positions.data() + begin;
  const T* const weights = weights_of<T>(taps) + begin;
  const Index outputs = taps.outputs;
  const Index width = taps.width;
  Index at = 0;
  for (const Index step = hn::MaxLanes(d); at + step <= count; at += step) {
    const auto first = fetch(positions + at);
    auto rest = hn::Zero(d);
    for (Index k = 1, tap = at + outputs; k < width; ++k, tap += outputs) {
      rest = hn::Add(rest,
                     hn::Mul(hn::Sub(fetch(positions + tap), first), hn::LoadU(d, weights + tap)));
    }
    hn::StoreU(finish(first, rest), d, out + at);
  }
  // The end of the row takes the same arithmetic, a voxel at a time. Gathering part of a vector
  // would still read from the stray positions of its other lanes.
  for (; at < count; ++at) {
    const T first = in[positions[at] - start];
    T rest = 0;
    for (Index k = 1, tap = at + outputs; k < width; ++k, tap += outputs)
      rest += (in[positions[tap] - start] - first) * weights[tap];
    out[at] = std::isinf(first) ? first : first + rest;
  }
}

template <class T>
void along_rows(const View& from, const View& to, const Taps& taps) {
  const Index start = from.box.begin[axis_x];
  const Index begin = to.box.begin[axis_x];
  const Index count = to.box.extent(axis_x);
  for_each_position(to.box.with(axis_x, {begin, begin + 1}), [&](Shape at) HWY_ATTR {
    T* const out = reinterpret_cast<T*>(to.at(at));
    at[axis_x] = start;
    const T* const in = reinterpret_cast<const T*>(from.at(at));
    gather_row(in, start, taps, out, begin, count);
  });
}

void interpolate(const View& from, const View& to, int axis, const Taps& taps, Scratch& scratch) {
  const bool single = from.dtype == DType::float32;
  if (axis == axis_x) {
    (single ? along_rows<float> : along_rows<double>)(from, to, taps);
  } else {
    (single ? across_rows<float> : across_rows<double>)(from, to, axis, taps, scratch);
  }
}

}  // namespace
}  // namespace voxmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxmill {
namespace {

HWY_EXPORT(interpolate);

void pick_along_rows(const View& from, const View& to, const Taps& taps) {
  const Range outputs = to.box.range(axis_x);
  const Index start = from.box.begin[axis_x];
  with_item_size(item_size(to.dtype), [&](auto size) {
    for_each_position(to.box.with(axis_x, {outputs.begin, outputs.begin + 1}), [&](Shape at) {
      std::byte* out = to.at(at);
      at[axis_x] = start;
      const std::byte* const in = from.at(at);
      for (const Index position :
           std::span(taps.positions).subspan(outputs.begin, outputs.size())) {
        std::memcpy(std::exchange(out, out + size), in + (position - start) * size, size);
      }
    });
  });
}

}  // namespace

void resample_axis_on_cpu(const View& from, const View& to, int axis, const Taps& taps,
                          Scratch& scratch) {
  if (taps.width > 1) {
    HWY_DYNAMIC_DISPATCH(interpolate)(from, to, axis, taps, scratch);
  } else if (axis == axis_x) {
    pick_along_rows(from, to, taps);
  } else {
    for (Index j = to.box.begin[axis]; j < to.box.end[axis]; ++j) {
      const Index i = taps.positions[j];
      copy(from.sub(from.box.with(axis, {i, i + 1})), to.sub(to.box.with(axis, {j, j + 1})));
    }
  }
}

}  // namespace voxmill
#endif

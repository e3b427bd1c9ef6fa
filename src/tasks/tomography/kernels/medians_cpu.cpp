// Takes medians by networks of minima and maxima, a vector of pixels at a time.

#include "device/cpu/float_lanes-inl.h"
#include "tasks/tomography/kernels/medians.h"

HWY_BEFORE_NAMESPACE();
namespace voxmill::tomography::HWY_NAMESPACE {
namespace {

using namespace cpu::HWY_NAMESPACE;

/// Sorts each lane by Batcher's merge exchange, which takes any count.
void sort_vectors(float* values, Index count) {
  const FloatTag d;
  const auto top = static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(count)) / 2);
  for (Index p = top; p > 0; p /= 2) {
    Index apart = p;
    for (Index q = top, r = 0; q >= p; apart = q - p, q /= 2, r = p) {
      for (Index i = r; i + apart < count; i = ((i + 1) & p) == r ? i + 1 : i + 1 + p) {
        const Floats a = hn::Load(d, values + i * lanes);
        const Floats b = hn::Load(d, values + (i + apart) * lanes);
        hn::Store(hn::Min(a, b), d, values + i * lanes);
        hn::Store(hn::Max(a, b), d, values + (i + apart) * lanes);
      }
    }
  }
}

void reduce_row(const View& from, float* out, FrameMethod method, float* work) {
  const FloatTag d;
  const Index depth = from.box.extent(axis_z);
  const Index width = from.box.extent(axis_x);
  for (Index x = 0; x < width; x += lanes) {
    const Index count = std::min(lanes, width - x);
    std::array<double, lanes> sums{};
    for (Index z = 0; z < depth; ++z) {
      const float* const in =
          reinterpret_cast<const float*>(from.data + z * from.strides[axis_z]) + x;
      float* const held = work + z * lanes;
      hn::Store(count == lanes ? hn::LoadU(d, in) : hn::Zero(d), d, held);
      if (count < lanes) std::copy_n(in, count, held);
      for (Index i = 0; i < lanes; ++i) sums[i] += held[i];
    }
    if (method == FrameMethod::median) sort_vectors(work, depth);
    for (Index i = 0; i < count; ++i) {
      const double middle =
          (double{work[(depth - 1) / 2 * lanes + i]} + work[depth / 2 * lanes + i]) / 2;
      const bool averages = method == FrameMethod::mean || std::isnan(sums[i]);
      out[x + i] = static_cast<float>(averages ? sums[i] / static_cast<double>(depth) : middle);
    }
  }
}

HWY_INLINE Floats middle_of(Floats a, Floats b, Floats c) {
  return hn::Max(hn::Min(a, b), hn::Min(hn::Max(a, b), c));
}

/// `rows` point at the left neighbours of a vector of pixels.
HWY_INLINE Floats replace_hot(const std::array<const float*, 3>& rows, Floats threshold,
                              Index& replaced) {
  const FloatTag d;
  const Floats centre = hn::LoadU(d, rows[1] + 1);
  const auto at = [&](std::size_t row, Index column) HWY_ATTR {
    const Floats value = hn::LoadU(d, rows[row] + column);
    return hn::IfThenElse(hn::IsNaN(value), centre, value);
  };
  std::array<Floats, 3> least{};
  std::array<Floats, 3> middle{};
  std::array<Floats, 3> most{};
  for (std::size_t row = 0; row < 3; ++row) {
    const Floats a = at(row, 0);
    const Floats b = at(row, 1);
    const Floats c = at(row, 2);
    least[row] = hn::Min(hn::Min(a, b), c);
    middle[row] = middle_of(a, b, c);
    most[row] = hn::Max(hn::Max(a, b), c);
  }
  const Floats median = middle_of(hn::Max(hn::Max(least[0], least[1]), least[2]),
                                  middle_of(middle[0], middle[1], middle[2]),
                                  hn::Min(hn::Min(most[0], most[1]), most[2]));
  const auto hot = hn::Ge(centre, hn::Add(median, threshold));
  replaced += static_cast<Index>(hn::CountTrue(d, hot));
  return hn::IfThenElse(hot, median, centre);
}

/// The rows begin at `in.begin` and `out` at `wanted.begin`.
Index replace_in_row(const std::array<const float*, 3>& rows, Range in, Range wanted,
                     float threshold, float* out) {
  const FloatTag d;
  Index replaced = 0;
  for (Index x = wanted.begin; x < wanted.end; x += lanes) {
    const Index count = std::min(lanes, wanted.end - x);
    const Index left = x - 1 - in.begin;
    if (count == lanes && left >= 0 && x + lanes < in.end) {
      hn::StoreU(replace_hot({rows[0] + left, rows[1] + left, rows[2] + left},
                             hn::Set(d, threshold), replaced),
                 d, out + (x - wanted.begin));
      continue;
    }
    std::array<std::array<float, lanes + 2>, 3> near{};
    std::array<float, lanes> thresholds{};
    for (Index i = 0; i < count + 2; ++i) {
      for (std::size_t row = 0; row < 3; ++row)
        near[row][i] = rows[row][std::clamp<Index>(left + i, 0, in.size() - 1)];
    }
    // Lanes past the end are never hot.
    for (Index i = 0; i < lanes; ++i)
      thresholds[i] = i < count ? threshold : std::numeric_limits<float>::quiet_NaN();
    std::array<float, lanes> result{};
    hn::StoreU(replace_hot({near[0].data(), near[1].data(), near[2].data()},
                           hn::LoadU(d, thresholds.data()), replaced),
               d, result.data());
    std::copy_n(result.begin(), count, out + (x - wanted.begin));
  }
  return replaced;
}

}  // namespace
}  // namespace voxmill::tomography::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxmill::tomography {

HWY_EXPORT(reduce_row);
HWY_EXPORT(replace_in_row);

void reduce_frames_on_cpu(const View& from, const View& to, FrameMethod method, Scratch& scratch) {
  Scratch::Frame frame(scratch);
  float* const work = frame.take_array<float>(16 * from.box.extent(axis_z)).data();
  for (Index y = to.box.begin[axis_y]; y < to.box.end[axis_y]; ++y) {
    auto* const out = reinterpret_cast<float*>(to.sub(to.box.with(axis_y, {y, y + 1})).data);
    HWY_DYNAMIC_DISPATCH(reduce_row)(from.sub(from.box.with(axis_y, {y, y + 1})), out, method,
                                     work);
  }
}

Index remove_hot_pixels_on_cpu(const View& from, const View& to, float threshold) {
  Index replaced = 0;
  const Index first = to.box.begin[axis_x];
  for_each_position(to.box.with(axis_x, {first, first + 1}), [&](const Shape& start) {
    std::array<const float*, 3> rows{};
    Shape at = start;
    at[axis_x] = from.box.begin[axis_x];
    for (Index k = 0; k < 3; ++k) {
      at[axis_y] =
          std::clamp(start[axis_y] + k - 1, from.box.begin[axis_y], from.box.end[axis_y] - 1);
      rows[k] = reinterpret_cast<const float*>(from.at(at));
    }
    replaced +=
        HWY_DYNAMIC_DISPATCH(replace_in_row)(rows, from.box.range(axis_x), to.box.range(axis_x),
                                             threshold, reinterpret_cast<float*>(to.at(start)));
  });
  return replaced;
}

}  // namespace voxmill::tomography
#endif

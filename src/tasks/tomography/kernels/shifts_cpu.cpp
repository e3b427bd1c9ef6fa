// Compares a tile with a shifted image, and shifts an image.

#include "device/cpu/float_lanes-inl.h"
#include "tasks/tomography/kernels/shifts.h"

HWY_BEFORE_NAMESPACE();
namespace voxmill::tomography::HWY_NAMESPACE {
namespace {

using namespace cpu::HWY_NAMESPACE;

/// Each column is summed alone and the columns in order, so the width of a vector does not matter.
void correlate_tile(const View& tile, const View& image, double* sums) {
  constexpr Index group = 7;
  static_assert(shift_span % group == 0);
  const FloatTag d;
  const Index width = tile.box.extent(axis_x);
  const Index tile_pitch = tile.strides[axis_y] / Index{sizeof(float)};
  const Index image_pitch = image.strides[axis_y] / Index{sizeof(float)};
  std::fill_n(sums, shift_span * shift_span, 0.0);
  for (Index done = 0; done < width; done += lanes) {
    const Index x = std::min(done, width - lanes);  // the last vector overlaps the one before
    for (Index shift = 0; shift < shift_span * shift_span; shift += group) {
      const float* a = reinterpret_cast<const float*>(tile.data) + x;
      const float* b = reinterpret_cast<const float*>(image.data) +
                       shift / shift_span * image_pitch + shift % shift_span + x;
      std::array<Floats, group> columns{};
      columns.fill(hn::Zero(d));
      for (Index y = 0; y < tile.box.extent(axis_y); ++y, a += tile_pitch, b += image_pitch) {
        const Floats value = hn::LoadU(d, a);
        for (Index k = 0; k < group; ++k)
          columns[k] = hn::Add(columns[k], hn::Mul(value, hn::LoadU(d, b + k)));
      }
      for (Index k = 0; k < group; ++k) {
        std::array<float, lanes> parts{};
        hn::StoreU(columns[k], d, parts.data());
        for (Index i = done - x; i < lanes; ++i) sums[shift + k] += parts[i];
      }
    }
  }
}

}  // namespace
}  // namespace voxmill::tomography::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxmill::tomography {
namespace {

using Shift = std::array<float, 2>;

/// The two centres that a position takes its shift from, and how far it is from the first.
struct Between {
  Between(const ShiftField::Spacing& spacing, Index position) {
    const double at = (static_cast<double>(position) - spacing.first) / spacing.step;
    first = std::clamp<Index>(static_cast<Index>(at), 0, std::max<Index>(spacing.count - 2, 0));
    second = std::min(first + 1, spacing.count - 1);
    weight = static_cast<float>(at - static_cast<double>(first));
  }

  Shift mix(const Shift& a, const Shift& b) const {
    return {a[0] + weight * (b[0] - a[0]), a[1] + weight * (b[1] - a[1])};
  }

  Index first = 0;
  Index second = 0;
  float weight = 0;
};

/// The two pixels round `position + shift` along an axis of `length`, whose ends repeat.
struct Neighbours {
  Neighbours(Index position, float shift, Index length) {
    const Index whole = static_cast<Index>(shift + shift_bias) - shift_bias;
    weight = shift - static_cast<float>(whole);
    first = std::clamp<Index>(position + whole, 0, length - 1);
    second = std::clamp<Index>(position + whole + 1, 0, length - 1);
  }

  Index first = 0;
  Index second = 0;
  float weight = 0;
};

}  // namespace

HWY_EXPORT(correlate_tile);

void correlate_shifts_on_cpu(const View& tile, const View& image, std::span<double> sums) {
  HWY_DYNAMIC_DISPATCH(correlate_tile)(tile, image, sums.data());
}

void warp_frame_on_cpu(const View& from, const ShiftField& field, const View& to,
                       Scratch& scratch) {
  Scratch::Frame frame(scratch);
  const Index columns = field.columns.count;
  const auto in_row = frame.take_array<Shift>(columns);
  for (Index y = to.box.begin[axis_y]; y < to.box.end[axis_y]; ++y) {
    const Between rows(field.rows, y);
    for (Index i = 0; i < columns; ++i)
      in_row[i] =
          rows.mix(field.shifts[rows.first * columns + i], field.shifts[rows.second * columns + i]);
    auto* out = reinterpret_cast<float*>(to.sub(to.box.with(axis_y, {y, y + 1})).data);
    for (Index x = to.box.begin[axis_x]; x < to.box.end[axis_x]; ++x) {
      const Between across(field.columns, x);
      const Shift shift = across.mix(in_row[across.first], in_row[across.second]);
      const Neighbours ys(y, shift[0], from.box.end[axis_y]);
      const Neighbours xs(x, shift[1], from.box.end[axis_x]);
      const auto sample = [&](Index row) {
        const auto* const pixels =
            reinterpret_cast<const float*>(from.data + row * from.strides[axis_y]);
        return pixels[xs.first] + xs.weight * (pixels[xs.second] - pixels[xs.first]);
      };
      const float upper = sample(ys.first);
      *out++ = upper + ys.weight * (sample(ys.second) - upper);
    }
  }
}

}  // namespace voxmill::tomography
#endif

// A tile of the radio is compared with the flat at every small shift, directly and not by FFT: the
// flat then has real pixels under all of the tile, and no window pulls the peak towards zero.

#include "tasks/tomography/distortion.h"

#include <atomic>
#include <numeric>

#include "base/error.h"
#include "engine/work.h"

namespace voxmill::tomography {
namespace {

using Shift = std::array<float, 2>;

/// Correlations at a whole shift and at its eight neighbours, row by row.
using Peak = std::array<double, 9>;

constexpr Index least_tile = 32;
/// Patterns coarser than this many pixels either way are the sample's, or the beam's outline.
constexpr Index background_reach = 7;
/// Below this, a normalised correlation says that radio and flat share no pattern.
constexpr double least_correlation = 0.2;
/// A tile further than this from the median of its neighbours, in pixels, is an outlier.
constexpr float most_disagreement = 1;

float* row_of(const View& plane, Index y) {
  return reinterpret_cast<float*>(plane.data + y * plane.strides[axis_y]);
}

/// The mean of the pixels within `reach`, along y and then x. The edges repeat.
void blur(const View& from, const View& to, Index reach, Scratch& scratch) {
  const Index height = from.box.extent(axis_y);
  const Index width = from.box.extent(axis_x);
  const float share = 1.0F / static_cast<float>((2 * reach + 1) * (2 * reach + 1));
  Scratch::Frame frame(scratch);
  const auto padded = frame.take_array<float>(width + 2 * reach);
  const auto columns = padded.subspan(reach, width);
  for (Index y = 0; y < height; ++y) {
    std::ranges::fill(columns, 0);
    for (Index k = -reach; k <= reach; ++k) {
      const float* const in = row_of(from, std::clamp<Index>(y + k, 0, height - 1));
      for (Index x = 0; x < width; ++x) columns[x] += share * in[x];
    }
    std::ranges::fill(padded.first(reach), columns.front());
    std::ranges::fill(padded.last(reach), columns.back());
    float* const out = row_of(to, y);
    std::fill_n(out, width, 0);
    for (Index k = 0; k <= 2 * reach; ++k) {
      for (Index x = 0; x < width; ++x) out[x] += padded[x + k];
    }
  }
}

/// Leaves the fine pattern as a fraction of the local brightness, which a sample does not change.
void band_pass(const View& image, const View& spare, Scratch& scratch) {
  blur(image, spare, 1, scratch);
  blur(spare, image, background_reach, scratch);
  float* const background = row_of(image, 0);
  const float* const fine = row_of(spare, 0);
  const Index count = image.box.size();
  for (Index i = 0; i < count; ++i) {
    const float contrast = fine[i] / background[i] - 1;
    background[i] = std::abs(contrast) < 1e3F ? contrast : 0;
  }
}

/// The vertex of the quadratic through the logarithms round a peak, which is exact for a Gaussian.
std::optional<Shift> refine(const Peak& peak) {
  const bool positive = std::ranges::min(peak) > 0;
  const auto at = [&](Index y, Index x) {
    return positive ? std::log(peak[3 * y + x + 4]) : peak[3 * y + x + 4];
  };
  const double dy = (at(1, 0) - at(-1, 0)) / 2;
  const double dx = (at(0, 1) - at(0, -1)) / 2;
  const double dyy = at(1, 0) + at(-1, 0) - 2 * at(0, 0);
  const double dxx = at(0, 1) + at(0, -1) - 2 * at(0, 0);
  const double dyx = (at(1, 1) + at(-1, -1) - at(1, -1) - at(-1, 1)) / 4;
  const double determinant = dyy * dxx - dyx * dyx;
  const double y = (dyx * dx - dxx * dy) / determinant;
  const double x = (dyx * dy - dyy * dx) / determinant;
  if (!(determinant > 0 && std::abs(y) <= 1 && std::abs(x) <= 1)) return std::nullopt;
  return Shift{static_cast<float>(y), static_cast<float>(x)};
}

/// The correlations again, without the pixels that the flat does not explain when it is moved by
/// `rest`: those are the sample's. `flat` has the radio's shape, and may be read a pixel beyond it.
Peak correlate_inliers(const View& radio, const View& flat, const Shift& rest, Scratch& scratch) {
  const Index height = radio.box.extent(axis_y);
  const Index width = radio.box.extent(axis_x);
  const Index down = rest[0] < 0 ? -1 : 1;
  const Index right = rest[1] < 0 ? -1 : 1;
  Scratch::Frame frame(scratch);
  const auto misfits = frame.take_array<float>(height * width);
  for (Index y = 0; y < height; ++y) {
    const float* const own = row_of(radio, y);
    const float* const near = row_of(flat, y);
    const float* const far = row_of(flat, y + down);
    for (Index x = 0; x < width; ++x) {
      const float moved = near[x] + std::abs(rest[0]) * (far[x] - near[x]) +
                          std::abs(rest[1]) * (near[x + right] - near[x]);
      misfits[y * width + x] = std::abs(own[x] - moved);
    }
  }
  std::array<float, 255> sample{};
  for (std::size_t i = 0; i < sample.size(); ++i) sample[i] = misfits[i * 7919 % misfits.size()];
  std::ranges::nth_element(sample, sample.begin() + 127);
  const float limit = 4 * sample[127];  // 2.7 deviations of noise

  Peak peak{};
  const auto products = frame.take_array<float>(width);
  const auto squares = frame.take_array<float>(width);
  for (Index i = 0; i < std::ssize(peak); ++i) {
    std::ranges::fill(products, 0);
    std::ranges::fill(squares, 0);
    for (Index y = 0; y < height; ++y) {
      const float* const own = row_of(radio, y);
      const float* const moved = row_of(flat, y + i / 3 - 1) + i % 3 - 1;
      for (Index x = 0; x < width; ++x) {
        const float kept = moved[x] * static_cast<float>(misfits[y * width + x] <= limit);
        products[x] += own[x] * kept;
        squares[x] += kept * kept;
      }
    }
    peak[i] = std::accumulate(products.begin(), products.end(), 0.0) /
              std::sqrt(std::accumulate(squares.begin(), squares.end(), 0.0));
  }
  return peak;
}

/// Finds the shift of one tile. `flat` reaches beyond `radio` by shift_reach on every side. The
/// radio is changed.
std::optional<Shift> measure_tile(const View& radio, const View& flat, const Device& device,
                                  Scratch& scratch) {
  const Index height = radio.box.extent(axis_y);
  const Index width = radio.box.extent(axis_x);
  const Index pitch = flat.box.extent(axis_x) + 1;
  Scratch::Frame frame(scratch);
  // Each entry is the sum of the squares above it and to its left.
  const auto squares = frame.take_array<double>((flat.box.extent(axis_y) + 1) * pitch);
  std::ranges::fill(squares, 0);
  for (Index y = 0; y < flat.box.extent(axis_y); ++y) {
    double sum = 0;
    for (Index x = 1; x < pitch; ++x) {
      sum += double{row_of(flat, y)[x - 1]} * row_of(flat, y)[x - 1];
      squares[(y + 1) * pitch + x] = squares[y * pitch + x] + sum;
    }
  }
  // A sample's edges have far more contrast than the beam's pattern, and would drown it.
  const auto limit =
      static_cast<float>(3 * std::sqrt(squares.back() / static_cast<double>(flat.box.size())));
  double energy = 0;
  for (Index y = 0; y < height; ++y) {
    for (float& value : std::span(row_of(radio, y), width)) {
      value = std::clamp(value, -limit, limit);
      energy += double{value} * value;
    }
  }
  std::array<double, shift_span * shift_span> scores{};
  correlate_shifts(device, radio, flat, scores);
  for (Index i = 0; i < std::ssize(scores); ++i) {
    const double* const corner = &squares[i / shift_span * pitch + i % shift_span];
    const double under =
        corner[height * pitch + width] - corner[height * pitch] - corner[width] + corner[0];
    scores[i] = energy * under > 0 ? scores[i] / std::sqrt(energy * under) : 0;
  }
  const Index best = std::ranges::max_element(scores) - scores.begin();
  const Index y = best / shift_span - shift_reach;
  const Index x = best % shift_span - shift_reach;
  if (scores[best] < least_correlation || std::max(std::abs(y), std::abs(x)) == shift_reach)
    return std::nullopt;
  Peak peak{};
  for (Index i = 0; i < std::ssize(peak); ++i)
    peak[i] = scores[best + (i / 3 - 1) * shift_span + i % 3 - 1];
  auto rest = refine(peak);
  const Shape corner{0, 0, 0, radio.box.begin[axis_y] + y, radio.box.begin[axis_x] + x};
  if (rest)
    rest = refine(correlate_inliers(radio, flat.sub(radio.moved_to(corner).box), *rest, scratch));
  if (!rest) return std::nullopt;
  return Shift{static_cast<float>(y) + (*rest)[0], static_cast<float>(x) + (*rest)[1]};
}

/// The median shift of those tiles in `near` that have one.
std::optional<Shift> median_in(const std::vector<std::optional<Shift>>& found, const Box& all,
                               const Box& near) {
  std::array<std::vector<float>, 2> parts;
  for_each_position(intersect(near, all), [&](const Shape& tile) {
    if (const auto& shift = found[all.offset(tile)]) {
      parts[0].push_back((*shift)[0]);
      parts[1].push_back((*shift)[1]);
    }
  });
  if (parts[0].empty()) return std::nullopt;
  const auto median = [](std::vector<float>& values) {
    std::ranges::sort(values);
    return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
  };
  return Shift{median(parts[0]), median(parts[1])};
}

Range tile_range(const ShiftField::Spacing& spacing, Index i) {
  const auto edge = [&](Index k) {
    return shift_reach + std::llround(static_cast<double>(k) * spacing.step);
  };
  return {edge(i), edge(i + 1)};
}

/// Measures the shifts of the frames that are written to it, which must be whole.
class ShiftSink final : public Sink {
 public:
  ShiftSink(const Division& division, Shifts& shifts, const Device& device)
      : Sink(layout_of(division.references->frame, shifts)),
        division_(division),
        shifts_(shifts),
        device_(device) {}

  void write(const View& voxels, Worker& worker) override {
    const Timer timer(worker.tally, Activity::measure, voxels.byte_count());
    for (Index z = voxels.box.begin[axis_z]; z < voxels.box.end[axis_z]; ++z)
      measure(voxels.sub(voxels.box.with(axis_z, {z, z + 1})), worker.scratch);
  }

  Index unmeasured() const { return unmeasured_; }

 private:
  static Layout layout_of(const Shape& frame, const Shifts& shifts) {
    const auto side = [](const ShiftField::Spacing& spacing) {
      return static_cast<Index>(spacing.step) + shift_span + 2;
    };
    const Index small = std::max(side(shifts.rows) * side(shifts.columns) * 12,
                                 (frame[axis_x] + 2 * background_reach) * 4);
    return {.chunk = frame,
            .needs = {3 * Scratch::footprint(product(frame) * 4) + Scratch::footprint(small), 0},
            .shared_bytes = std::ssize(shifts.values) * 8};
  }

  void measure(const View& raw, Scratch& scratch) {
    const Index index = raw.box.begin[axis_z];
    const Box box = Plane::flatten(raw.box);
    const FrameCorrection given =
        division_.for_box(raw.box.with(axis_z, {shifts_.first_frame + index, 0}), cpu_device());
    Scratch::Frame frame(scratch);
    const View radio = frame.take(DType::float32, box);
    const View flat = frame.take(DType::float32, box);
    const View spare = frame.take(DType::float32, box);
    cpu_device().convert(raw, radio);
    const Index count = box.size();
    const FrameWeights weights = given.weights[0];
    for (Index i = 0; i < count; ++i) {
      const auto pixel = [i](const View& plane) { return row_of(plane, 0)[i]; };
      row_of(radio, 0)[i] -=
          pixel(given.darks[0]) + weights.dark * (pixel(given.darks[1]) - pixel(given.darks[0]));
      row_of(flat, 0)[i] =
          weights.flats[0] * pixel(given.flats[0]) + weights.flats[1] * pixel(given.flats[1]);
    }
    band_pass(radio, spare, scratch);
    band_pass(flat, spare, scratch);

    const Box tiles = Box::of({1, 1, 1, shifts_.rows.count, shifts_.columns.count});
    const auto widened = [](const Box& inner, Index by) {
      return inner.with(axis_y, {inner.begin[axis_y] - by, inner.end[axis_y] + by})
          .with(axis_x, {inner.begin[axis_x] - by, inner.end[axis_x] + by});
    };
    std::vector<std::optional<Shift>> found;
    for_each_position(tiles, [&](const Shape& at) {
      const Box tile = box.with(axis_y, tile_range(shifts_.rows, at[axis_y]))
                           .with(axis_x, tile_range(shifts_.columns, at[axis_x]));
      found.push_back(
          measure_tile(radio.sub(tile), flat.sub(widened(tile, shift_reach)), device_, scratch));
    });
    const std::optional<Shift> overall = median_in(found, tiles, tiles);
    if (!overall) ++unmeasured_;
    for_each_position(tiles, [&](const Shape& at) {
      const Shift median =
          median_in(found, tiles, widened(Grid{}.box(at), 1)).value_or(overall.value_or(Shift{}));
      const Shift own = found[tiles.offset(at)].value_or(median);
      const bool agrees =
          std::max(std::abs(own[0] - median[0]), std::abs(own[1] - median[1])) <= most_disagreement;
      shifts_.values[index * tiles.size() + tiles.offset(at)] = agrees ? own : median;
    });
  }

  const Division& division_;
  Shifts& shifts_;
  const Device& device_;
  std::atomic<Index> unmeasured_ = 0;
};

}  // namespace

Shifts Shifts::lay_out(const Shape& frame, Index side) {
  if (std::min(frame[axis_y], frame[axis_x]) < least_tile + 2 * shift_reach) {
    fail(ErrorKind::mismatch,
         "frames of {} x {} are too small to measure distortion; each side needs {} pixels.",
         frame[axis_y], frame[axis_x], least_tile + 2 * shift_reach);
  }
  const auto spacing = [side](Index length) {
    const auto inner = static_cast<double>(length - 2 * shift_reach);
    const Index count = std::max<Index>(std::llround(inner / static_cast<double>(side)), 1);
    const double step = inner / static_cast<double>(count);
    return ShiftField::Spacing{count, shift_reach + (step - 1) / 2, step};
  };
  return {spacing(frame[axis_y]), spacing(frame[axis_x])};
}

void measure_shifts(const Chain& radios, Range frames, Division& division, std::string_view name,
                    const RunOptions& run) {
  if (!division.shifts) return;
  Shifts& shifts = *division.shifts;
  Context context(run);
  if (!run.whole_process) context.reserve(division.references->byte_count());
  shifts.first_frame = frames.begin;
  shifts.values.resize(frames.size() * shifts.per_frame());
  const Chain part =
      radios.then(make_slice(radios.info(), Box::of(radios.info().shape).with(axis_z, frames)));
  const auto sink = std::make_shared<ShiftSink>(division, shifts, context.device());
  Work({{part, {{part.info().shape, ones, sink}}, {}, "measuring distortion"}}, context, name)
      .run();
  if (sink->unmeasured() > 0) {
    context.note("unmoved_flat",
                 "in {} the flat was not moved: they share no fine pattern with it, or it has "
                 "moved by {} pixels or more.",
                 counted(sink->unmeasured(), "frame"), shift_reach);
  }
  context.release_notes();
}

}  // namespace voxmill::tomography

#include "tasks/tomography/centre/trials.h"

#include <cmath>

#include "engine/planner.h"
#include "engine/window.h"
#include "picture/canvas.h"
#include "tasks/tomography/centre/centre.h"
#include "tasks/tomography/slices/back_projector.h"
#include "tasks/tomography/stripes/stripes.h"

namespace voxmill::tomography {
namespace {

using previews::Canvas;

constexpr Index trials_across = 3;
constexpr Index trial_pixels = 480;
constexpr Index trial_gap = 6;
constexpr Index trial_label_height = Canvas::letter_height + 8;

/// A square slice whose axis is in its middle.
struct TrialSlice {
  Index size = 0;
  std::vector<float> voxels;
};

/// The part of each slice that is shown. Its corner is counted from the axis, since the slices of a
/// half acquisition differ in size.
struct TrialWindow {
  Index top = 0;
  Index left = 0;
  Index side = 0;  ///< In bins.
  Index bin = 1;

  /// Returns the means of the bins, row by row.
  std::vector<float> cut(const TrialSlice& slice) const {
    std::vector<float> means(side * side);
    const auto place = [&](Index offset) {
      return std::clamp<Index>(slice.size / 2 + offset, 0, slice.size - 1);
    };
    for (Index y = 0; y < side * bin; ++y) {
      const float* const row = &slice.voxels[place(top + y) * slice.size];
      for (Index x = 0; x < side * bin; ++x)
        means[y / bin * side + x / bin] += row[place(left + x)] / static_cast<float>(bin * bin);
    }
    return means;
  }
};

TrialSlice reconstruct_trial(const SliceGeometry& geometry, const View& sinogram,
                             const Context& context) {
  const Index size = slice_size(geometry);
  TrialSlice slice{size, std::vector<float>(size * size)};
  BackProjector(geometry, context.threads(), context.memory() - context.baseline(), 1)
      .run(sinogram, View::dense(reinterpret_cast<std::byte*>(slice.voxels.data()), DType::float32,
                                 Box::of({1, 1, 1, size, size})));
  return slice;
}

/// Voxels are binned only as far as a step of the centre stays visible.
TrialWindow most_detailed_window(const TrialSlice& slice, double step) {
  const Index bin =
      std::clamp<Index>(std::llround(step / 2), 1, ceil_div(slice.size, trial_pixels));
  TrialWindow best{0, 0, std::min(slice.size / bin, trial_pixels), bin};
  const Index span = best.side * bin;
  best.top = best.left = -span / 2;
  // The window's middle keeps to the inner part of the slice, which all projections have seen.
  const Index stride = (slice.size - span) / 10;
  const TrialWindow central = best;
  double most = 0;
  for (Index i = 0; i < 49 && stride > 0; ++i) {
    // Edges are measured on coarse bins, in which there is less noise.
    const TrialWindow coarse{central.top + (i / 7 - 3) * stride,
                             central.left + (i % 7 - 3) * stride, central.side / 4, 4 * bin};
    const std::vector<float> means = coarse.cut(slice);
    double detail = 0;
    for (Index k = coarse.side; k < std::ssize(means); ++k) {
      detail += std::abs(means[k] - means[k - coarse.side]);
      if (k % coarse.side > 0) detail += std::abs(means[k] - means[k - 1]);
    }
    if (!(detail > most)) continue;
    most = detail;
    best.top = coarse.top;
    best.left = coarse.left;
  }
  return best;
}

std::pair<float, float> trial_contrast(std::vector<float> values) {
  std::erase_if(values, [](float value) { return !std::isfinite(value); });
  if (values.empty()) return {0, 1};
  std::ranges::sort(values);
  const std::size_t tail = values.size() / 500;
  return {values[tail], values[values.size() - 1 - tail]};
}

}  // namespace

std::string draw_trials(const Chain& projections, const Trials& trials, Context& context,
                        std::string_view name) {
  const Shape& shape = projections.info().shape;
  SliceGeometry geometry{shape[axis_x], projections.info().angles(), trials.centre};
  geometry.half_acquisition = is_half_acquisition(geometry.angles, geometry.columns, trials.centre);
  const Box row = Box::of(shape).with(axis_y, {trials.row, trials.row + 1});

  // A half acquisition's slice is largest with the axis at the edge.
  SliceGeometry largest = geometry;
  largest.centre = 0;
  // A pixel of the picture is three floats, and then three bytes twice over.
  const Index picture_side = trials_across * (trial_pixels + trial_label_height);
  context.reserve(4 * (row.size() + slice_size(largest) * slice_size(largest)) +
                  18 * picture_side * picture_side);
  const Index least =
      context.baseline() + projections.held().bytes + back_projection_bytes(largest, 1, 1);
  if (least > context.memory()) refuse_budget(context, least, "trial slices of this size");

  const Buffer lines(4 * row.size());
  const View by_frames = View::dense(lines.bytes().data(), DType::float32, row);
  read_window(projections, by_frames, context, name);
  remove_stripes(by_frames, {geometry.angles, trials.centre}, context);
  const View sinogram = View::dense(lines.bytes().data(), DType::float32,
                                    Box::of({1, 1, 1, shape[axis_z], shape[axis_x]}));

  TrialWindow window;
  std::vector<float> middle;
  {
    const TrialSlice slice = reconstruct_trial(geometry, sinogram, context);
    window = most_detailed_window(slice, trials.step);
    middle = window.cut(slice);
  }
  const auto [black, white] = trial_contrast(middle);
  const Index zoom = trial_pixels / window.side;
  const Index width = window.side * zoom + trial_gap;
  const Index height = window.side * zoom + trial_label_height;
  Canvas canvas(trials_across * width + trial_gap, trials_across * height + trial_gap,
                {0.12F, 0.12F, 0.16F});
  constexpr Index count = trials_across * trials_across;
  for (Index i = 0; i < count; ++i) {
    context.progress("reconstructing", i * 4 * row.size(), count * 4 * row.size());
    const Index offset = i - count / 2;
    geometry.centre = trials.centre + static_cast<double>(offset) * trials.step;
    if (geometry.centre < 0 || geometry.centre > static_cast<double>(geometry.columns - 1))
      continue;
    const std::vector<float> values =
        offset == 0 ? middle : window.cut(reconstruct_trial(geometry, sinogram, context));
    const Index left = i % trials_across * width + trial_gap;
    const Index top = i / trials_across * height + trial_label_height;
    canvas.text(left, top - Canvas::letter_height, fmt::format("{:.2f}", geometry.centre),
                {1, offset == 0 ? 0.85F : 1, offset == 0 ? 0.2F : 1});
    for (Index k = 0; k < std::ssize(values); ++k) {
      const float share = (values[k] - black) / (white - black);
      const float grey = share > 0 ? std::min(share, 1.0F) : 0;
      const Index x = left + k % window.side * zoom;
      const Index y = top + k / window.side * zoom;
      canvas.fill({x, x + zoom}, {y, y + zoom}, {grey, grey, grey});
    }
  }
  context.progress("reconstructing", count * 4 * row.size(), count * 4 * row.size());
  return canvas.png();
}

}  // namespace voxmill::tomography

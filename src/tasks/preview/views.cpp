#include "tasks/preview/views.h"

#include "engine/computed/accumulate.h"
#include "engine/window.h"
#include "ops/astype/cast.h"
#include "ops/bin/bin.h"

namespace voxmill::previews {
namespace {

constexpr double nothing = std::numeric_limits<double>::quiet_NaN();

/// The voxels of one view, at about the size of the pixels.
struct Plane {
  Plane(const Info& own_grid, int along)
      : grid(own_grid), box(Box::of(grid.shape).with(along, {0, 1})), values(box.size()) {}

  View view() {
    return View::dense(reinterpret_cast<std::byte*>(values.data()), DType::float64, box);
  }

  Info grid;
  Box box;
  std::vector<double> values;
};

/// How many voxels of `grid` one pixel spans.
double voxels_per_pixel(const Info& grid, const Framing& framing, int axis) {
  const auto at = [&](double pixel) {
    return grid.axes[axis].index_of(framing.info.axes[axis], framing.index_at(axis, pixel));
  };
  return std::abs(at(1) - at(0));
}

/// A box of the volume, binned so that its voxels are about as large as the pixels.
Chain binned_to_pixels(const Chain& volume, const Box& box, const Framing& framing) {
  const Chain part = volume.then(make_slice(volume.info(), box));
  Shape factors = ones;
  for (const int axis : spatial_axes) {
    if (box.extent(axis) > 1)
      factors[axis] = std::llround(std::clamp(voxels_per_pixel(part.info(), framing, axis), 1.0,
                                              static_cast<double>(box.extent(axis))));
  }
  const BlockMethod method = framing.projection    ? BlockMethod::max
                             : volume.info().label ? BlockMethod::mode
                                                   : BlockMethod::mean;
  return factors == ones ? part : part.then(make_bin(part.info(), factors, method));
}

/// For each view, the greatest value along each line of sight. NaN is left out.
std::vector<Plane> project(const Chain& volume, std::span<const Orientation> views,
                           Context& context) {
  std::vector<Plane> planes;
  planes.reserve(views.size());
  std::vector<std::pair<Accumulation, View>> results;
  for (const Orientation& view : views) {
    results.emplace_back(Accumulation{view.along, Accumulation::Method::max,
                                      std::numeric_limits<double>::infinity()},
                         planes.emplace_back(volume.info(), view.along).view());
  }
  accumulate_together(volume, results, context, "", "reading");
  return planes;
}

Plane read_slice(Chain slice, int along, Context& context) {
  Plane plane(slice.info(), along);
  if (slice.info().dtype != DType::float64)
    slice = slice.then(make_cast(slice.info(), DType::float64));
  read_window(slice, plane.view(), context, "");
  return plane;
}

/// The two voxels round a pixel, and the second one's weight. They are -1 outside the grid.
struct Between {
  Index first = -1;
  Index second = -1;
  double weight = 0;
};

std::vector<Between> place_pixels(const Info& grid, const Framing& framing, int axis) {
  std::vector<Between> places(framing.pixels[axis]);
  const auto last = static_cast<double>(grid.shape[axis] - 1);
  for (Index pixel = 0; pixel < std::ssize(places); ++pixel) {
    const double index = framing.index_at(axis, static_cast<double>(pixel));
    const double at =
        grid.axes[axis].present ? grid.axes[axis].index_of(framing.info.axes[axis], index) : 0;
    // A level whose size was rounded down ends a little early.
    if (grid.label && !(at >= -1 && at <= last + 1)) continue;
    const double inside = std::clamp(grid.label ? std::round(at) : at, 0.0, last);
    const auto first = static_cast<Index>(inside);
    places[pixel] = {first, static_cast<Index>(std::ceil(inside)),
                     inside - static_cast<double>(first)};
  }
  return places;
}

std::vector<double> to_pixels(const Plane& plane, const Orientation& view, const Framing& framing) {
  const auto columns = place_pixels(plane.grid, framing, view.across);
  // The plane is in C order, so in the view across z its rows run down the picture.
  const Index across = view.across < view.down ? plane.grid.shape[view.down] : 1;
  const Index down = view.across < view.down ? 1 : plane.grid.shape[view.across];
  std::vector<double> pixels;
  pixels.reserve(framing.pixels[view.across] * framing.pixels[view.down]);
  for (const Between& row : place_pixels(plane.grid, framing, view.down)) {
    for (const Between& column : columns) {
      const auto in_row = [&](Index y) {
        return std::lerp(plane.values[y * down + column.first * across],
                         plane.values[y * down + column.second * across], column.weight);
      };
      const bool outside = row.first < 0 || column.first < 0;
      pixels.push_back(outside ? nothing
                               : std::lerp(in_row(row.first), in_row(row.second), row.weight));
    }
  }
  return pixels;
}

}  // namespace

int level_to_show(const Opened& input, int first, const Framing& framing) {
  const std::optional<Info>& finest = input.levels[first];
  for (int k = static_cast<int>(input.levels.size()) - 1; k > first && finest; --k) {
    const std::optional<Info>& level = input.levels[k];
    const auto will_do = [&](int axis) {
      return level && (level->shape[axis] == finest->shape[axis] ||
                       voxels_per_pixel(*level, framing, axis) >= 0.98);
    };
    if (std::ranges::all_of(spatial_axes, will_do)) return k;
  }
  return first;
}

std::vector<std::vector<double>> read_views(const Chain& volume, Index channel,
                                            const Framing& framing, Context& context) {
  const Info& info = volume.info();
  const Index time = std::min(framing.at[axis_t], info.shape[axis_t] - 1);
  const Box box =
      Box::of(info.shape).with(axis_t, {time, time + 1}).with(axis_c, {channel, channel + 1});
  const auto views = std::span(orientations).first(framing.view_count());
  const std::vector<Plane> whole =
      framing.projection ? project(binned_to_pixels(volume, box, framing), views, context)
                         : std::vector<Plane>();
  std::vector<std::vector<double>> pixels;
  for (std::size_t i = 0; i < views.size(); ++i) {
    const int axis = views[i].along;
    const double at = info.axes[axis].present
                          ? info.axes[axis].index_of(framing.info.axes[axis],
                                                     static_cast<double>(framing.at[axis]))
                          : 0;
    const auto last = static_cast<double>(info.shape[axis] - 1);
    const Index plane = std::llround(std::clamp(at, 0.0, last));
    if (framing.projection) {
      pixels.push_back(to_pixels(whole[i], views[i], framing));
    } else if (info.label && !(at >= -1 && at <= last + 1)) {
      pixels.emplace_back(framing.pixels[views[i].across] * framing.pixels[views[i].down], nothing);
    } else {
      const Chain slice = binned_to_pixels(volume, box.with(axis, {plane, plane + 1}), framing);
      pixels.push_back(to_pixels(read_slice(slice, axis, context), views[i], framing));
    }
  }
  return pixels;
}

}  // namespace voxmill::previews

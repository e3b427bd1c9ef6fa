#include "tasks/preview/views.h"

#include <mutex>

#include "engine/work.h"
#include "ops/astype/cast.h"
#include "ops/bin/bin.h"

namespace voxmill::previews {
namespace {

constexpr double nothing = std::numeric_limits<double>::quiet_NaN();

/// Voxels in a plane, at about the size of the pixels.
struct Plane {
  Info grid;
  std::vector<double> values;
};

/// Keeps, for each of some views, the greatest value along each line of sight.
class Projector final : public Sink {
 public:
  Projector(const Info& grid, std::span<const Orientation> views) : Sink({}), views_(views) {
    for (const Orientation& view : views)
      planes.push_back(
          {grid, std::vector(grid.shape[view.across] * grid.shape[view.down], nothing)});
  }

  void write(const View& voxels, Worker& /*worker*/) override {
    const Box& box = voxels.box;
    const Range xs = box.range(axis_x);
    for (std::size_t i = 0; i < views_.size(); ++i) {
      const Orientation& view = views_[i];
      const Index width = planes[i].grid.shape[view.across];
      const std::scoped_lock lock(mutexes_.at(i));
      for_each_position(box.with(axis_x, {xs.begin, xs.begin + 1}), [&](const Shape& start) {
        const auto* const row = reinterpret_cast<const double*>(voxels.at(start));
        double* const most = &planes[i].values[start[view.down] * width + start[view.across]];
        const Index step = view.across == axis_x ? 1 : 0;
        for (Index x = 0; x < xs.size(); ++x) {
          double& own = most[x * step];
          if (row[x] > own || std::isnan(own)) own = row[x];
        }
      });
    }
  }

  std::vector<Plane> planes;

 private:
  std::span<const Orientation> views_;
  std::array<std::mutex, 3> mutexes_;
};

/// How many voxels of `grid` one pixel spans.
double voxels_per_pixel(const Info& grid, const Scene& scene, int axis) {
  const auto at = [&](double pixel) {
    return grid.axes[axis].index_of(scene.info.axes[axis], scene.index_at(axis, pixel));
  };
  return std::abs(at(1) - at(0));
}

std::vector<Plane> project(const Chain& volume, const Box& box, std::span<const Orientation> views,
                           const Scene& scene, Context& context) {
  Chain part = volume.then(make_slice(volume.info(), box));
  Shape factors = ones;
  for (const int axis : spatial_axes) {
    if (box.extent(axis) > 1)
      factors[axis] = std::llround(std::clamp(voxels_per_pixel(part.info(), scene, axis), 1.0,
                                              static_cast<double>(box.extent(axis))));
  }
  const BlockMethod method = scene.projection      ? BlockMethod::max
                             : volume.info().label ? BlockMethod::mode
                                                   : BlockMethod::mean;
  if (factors != ones) part = part.then(make_bin(part.info(), factors, method));
  const auto sink = std::make_shared<Projector>(part.info(), views);  // which knows of labels
  if (part.info().dtype != DType::float64) part = part.then(make_cast(part.info(), DType::float64));
  Work({{part, {{part.info().shape, ones, sink}}, {}, "reading"}}, context, "").run();
  return std::move(sink->planes);
}

/// The two voxels round a pixel, and the weight of the second. Negative outside the grid.
struct Between {
  Index first = -1;
  Index second = -1;
  double weight = 0;
};

std::vector<Between> place_pixels(const Info& grid, const Scene& scene, int axis) {
  std::vector<Between> places(scene.pixels[axis]);
  const auto last = static_cast<double>(grid.shape[axis] - 1);
  for (Index pixel = 0; pixel < std::ssize(places); ++pixel) {
    const double index = scene.index_at(axis, static_cast<double>(pixel));
    const double at =
        grid.axes[axis].present ? grid.axes[axis].index_of(scene.info.axes[axis], index) : 0;
    // A level whose size was rounded down ends a little early.
    if (grid.label && !(at >= -1 && at <= last + 1)) continue;
    const double inside = std::clamp(grid.label ? std::round(at) : at, 0.0, last);
    const auto first = static_cast<Index>(inside);
    places[pixel] = {first, static_cast<Index>(std::ceil(inside)),
                     inside - static_cast<double>(first)};
  }
  return places;
}

std::vector<double> to_pixels(const Plane& plane, const Orientation& view, const Scene& scene) {
  const auto columns = place_pixels(plane.grid, scene, view.across);
  const Index width = plane.grid.shape[view.across];
  std::vector<double> pixels;
  pixels.reserve(scene.pixels[view.across] * scene.pixels[view.down]);
  for (const Between& row : place_pixels(plane.grid, scene, view.down)) {
    for (const Between& column : columns) {
      const auto in_row = [&](Index y) {
        return std::lerp(plane.values[y * width + column.first],
                         plane.values[y * width + column.second], column.weight);
      };
      const bool outside = row.first < 0 || column.first < 0;
      pixels.push_back(outside ? nothing
                               : std::lerp(in_row(row.first), in_row(row.second), row.weight));
    }
  }
  return pixels;
}

}  // namespace

int level_to_show(const Opened& input, int first, const Scene& scene) {
  const std::optional<Info>& finest = input.levels[first];
  for (int k = static_cast<int>(input.levels.size()) - 1; k > first && finest; --k) {
    const std::optional<Info>& level = input.levels[k];
    const auto will_do = [&](int axis) {
      return level && (level->shape[axis] == finest->shape[axis] ||
                       voxels_per_pixel(*level, scene, axis) >= 0.98);
    };
    if (std::ranges::all_of(spatial_axes, will_do)) return k;
  }
  return first;
}

std::vector<std::vector<double>> read_views(const Chain& volume, Index channel, const Scene& scene,
                                            Context& context) {
  const Info& info = volume.info();
  const Index time = std::min(scene.at[axis_t], info.shape[axis_t] - 1);
  const Box box =
      Box::of(info.shape).with(axis_t, {time, time + 1}).with(axis_c, {channel, channel + 1});
  const auto views = std::span(orientations).first(scene.view_count());
  const std::vector<Plane> whole =
      scene.projection ? project(volume, box, views, scene, context) : std::vector<Plane>();
  std::vector<std::vector<double>> pixels;
  for (std::size_t i = 0; i < views.size(); ++i) {
    const int axis = views[i].along;
    const double at =
        info.axes[axis].present
            ? info.axes[axis].index_of(scene.info.axes[axis], static_cast<double>(scene.at[axis]))
            : 0;
    const auto last = static_cast<double>(info.shape[axis] - 1);
    const Index plane = std::llround(std::clamp(at, 0.0, last));
    if (scene.projection) {
      pixels.push_back(to_pixels(whole[i], views[i], scene));
    } else if (info.label && !(at >= -1 && at <= last + 1)) {
      pixels.emplace_back(scene.pixels[views[i].across] * scene.pixels[views[i].down], nothing);
    } else {
      pixels.push_back(to_pixels(project(volume, box.with(axis, {plane, plane + 1}),
                                         views.subspan(i, 1), scene, context)[0],
                                 views[i], scene));
    }
  }
  return pixels;
}

}  // namespace voxmill::previews

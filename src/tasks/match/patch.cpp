#include "tasks/match/patch.h"

#include <map>
#include <numbers>

#include "ops/resample/resample.h"
#include "tasks/match/median.h"
#include "volume/info.h"

namespace voxmill::matching {
namespace {

template <int Lobes>
double lanczos(double x) {
  const double angle = std::numbers::pi * x;
  return x == 0 ? 1 : Lobes * std::sin(angle) * std::sin(angle / Lobes) / (angle * angle);
}

double triangle(double x) {
  return 1 - std::abs(x);
}

struct Zoom {
  double ratio = 1;
  double (*kernel)(double) = nullptr;
  double radius = 1;
  /// Whether the edge voxel repeats beyond the box. A template's background need not be 0.
  bool repeats = true;
};

/// Resamples one axis to `length` voxels, whose centre is where `middle` was.
Patch zoom_axis(const Patch& patch, int axis, Index length, double middle, const Zoom& zoom) {
  const double width = std::max(1.0, 1 / zoom.ratio);
  const Index n = patch.shape[axis];
  Shape shape = patch.shape;
  shape[axis] = length;
  Patch next(shape);
  Index inner = 1;
  for (int later = axis + 1; later < rank; ++later) inner *= shape[later];
  std::vector<std::pair<Index, double>> taps;
  for (Index at = 0; at < length; ++at) {
    const Index from_middle = at - length / 2;
    const double place = middle + static_cast<double>(from_middle) / zoom.ratio;
    double weights = 0;
    taps.clear();
    for (auto i = static_cast<Index>(std::ceil(place - zoom.radius * width));
         static_cast<double>(i) <= place + zoom.radius * width; ++i) {
      const double weight = zoom.kernel((static_cast<double>(i) - place) / width);
      weights += weight;
      if (zoom.repeats || (i >= 0 && i < n))
        taps.emplace_back(std::clamp<Index>(i, 0, n - 1), weight);
    }
    for (Index outer = 0; outer < product(shape) / length / inner; ++outer) {
      double* const out = &next.values[(outer * length + at) * inner];
      for (const auto& [i, weight] : taps) {
        const double* const in = &patch.values[(outer * n + i) * inner];
        for (Index j = 0; j < inner; ++j) out[j] += weight * in[j];
      }
      for (Index j = 0; j < inner; ++j) out[j] /= weights;
    }
  }
  return next;
}

Patch zoom_whole(Patch patch, const Zoom& zoom) {
  for (const int axis : spatial_axes) {
    const auto n = static_cast<double>(patch.shape[axis]);
    if (n > 1)
      patch = zoom_axis(patch, axis, std::max<Index>(2, std::llround(n * zoom.ratio)),
                        std::floor(n / 2), zoom);
  }
  return patch;
}

}  // namespace

Index inner_radius(const Shape& shape) {
  return std::min(
             {shape[axis_x], shape[axis_y], shape[axis_z] > 1 ? shape[axis_z] : shape[axis_x]}) /
         2;
}

double background(const Patch& particle) {
  const Index inner = inner_radius(particle.shape);
  std::vector<double> outside;
  for_each_radius(particle.shape, [&](Index i, Index squared) {
    if (squared >= inner * inner) outside.push_back(particle.values[i]);
  });
  return median_of(outside);
}

bool is_spherical(const Patch& mask) {
  const double tolerance = 1e-4 * std::ranges::max(mask.values);
  const Index cut = inner_radius(mask.shape) + 1;
  std::map<Index, double> profile;
  bool spherical = true;
  for_each_radius(mask.shape, [&](Index i, Index squared) {
    const double expected =
        squared >= cut * cut ? 0 : profile.try_emplace(squared, mask.values[i]).first->second;
    spherical = spherical && std::abs(mask.values[i] - expected) <= tolerance;
  });
  return spherical;
}

double mask_radius(const Patch& mask) {
  const double half = std::ranges::max(mask.values) / 2;
  Index farthest = 1;
  for_each_radius(mask.shape, [&](Index i, Index squared) {
    if (mask.values[i] >= half) farthest = std::max(farthest, squared);
  });
  return std::sqrt(static_cast<double>(farthest));
}

Patch pad_to_cube(const Patch& particle) {
  const Index side = std::ranges::max(particle.shape);
  return reframe(particle, {1, 1, particle.is_plane() ? 1 : side, side, side},
                 background(particle));
}

Patch reframe(const Patch& patch, const Shape& shape, double outside) {
  Patch framed(shape);
  std::ranges::fill(framed.values, outside);
  Shape corner{};
  for (const int axis : spatial_axes) corner[axis] = shape[axis] / 2 - patch.shape[axis] / 2;
  const View from = patch.view().moved_to(corner);
  const Box both = intersect(from.box, Box::of(shape));
  copy(from.sub(both), framed.view().sub(both));
  return framed;
}

Patch mirror_image(const Patch& patch, double outside) {
  Patch mirror = patch;
  const Index width = patch.shape[axis_x];
  for (auto row = mirror.values.begin(); row != mirror.values.end(); row += width) {
    if (width % 2 == 0) *row = outside;
    std::reverse(row + 1 - width % 2, row + width);
  }
  return mirror;
}

Patch zoom_about(Patch patch, double ratio, const std::array<double, rank>& middle, Index side) {
  for (const int axis : spatial_axes)
    patch = zoom_axis(patch, axis, side, middle[axis], {ratio, &lanczos<8>, 8, false});
  return patch;
}

Patch soft_sphere(const Patch& particle) {
  const Index inner = inner_radius(particle.shape);
  const double usual = background(particle);
  std::map<Index, double> energy;
  double left = 0;
  for_each_radius(particle.shape, [&](Index i, Index squared) {
    const double square = squared > inner * inner ? 0 : std::pow(particle.values[i] - usual, 2);
    energy[squared] += square;
    left += 0.99 * square;
  });
  auto shell = energy.begin();
  while ((left -= shell->second) > 0 && std::next(shell) != energy.end()) ++shell;

  const auto limit = static_cast<double>(inner);
  const double edge = std::min(3.0, limit / 2);
  const double end = std::min(std::sqrt(static_cast<double>(shell->first)) + 1 + edge,
                              limit + (inner < 3 ? 0.9 : 0));
  Patch mask(particle.shape);
  for_each_radius(mask.shape, [&](Index i, Index squared) {
    const double inside =
        std::clamp((end - std::sqrt(static_cast<double>(squared))) / edge, 0.0, 1.0);
    mask.values[i] = (1 - std::cos(std::numbers::pi * inside)) / 2;
  });
  return mask;
}

Patch zoom_template(Patch particle, double ratio) {
  return zoom_whole(std::move(particle), {ratio, &lanczos<3>, 3});
}

Patch zoom_mask(Patch mask, double ratio) {
  const bool spherical = is_spherical(mask);
  Patch zoomed = zoom_whole(std::move(mask), {ratio, &triangle, 1});
  if (!spherical) return zoomed;
  const Index inner = inner_radius(zoomed.shape);
  std::map<Index, std::pair<double, double>> shells;
  for_each_radius(zoomed.shape, [&](Index i, Index squared) {
    shells[squared].first += zoomed.values[i];
    shells[squared].second += 1;
  });
  for_each_radius(zoomed.shape, [&](Index i, Index squared) {
    zoomed.values[i] = squared > inner * inner ? 0 : shells[squared].first / shells[squared].second;
  });
  return zoomed;
}

}  // namespace voxmill::matching

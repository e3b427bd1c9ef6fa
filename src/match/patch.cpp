#include "match/patch.h"

#include <map>
#include <numbers>

#include "volume/info.h"

namespace voxmill {
namespace {

/// Calls `action(i, r2)` with each voxel's place and its squared distance from the centre.
template <class Action>
void for_each_radius(const Shape& shape, const Action& action) {
  Index i = 0;
  for_each_position(Box::of(shape), [&](const Shape& at) {
    Index squared = 0;
    for (const int axis : spatial_axes)
      squared += (at[axis] - shape[axis] / 2) * (at[axis] - shape[axis] / 2);
    action(i++, squared);
  });
}

/// From the centre to the nearest of the box's first faces.
Index inner_radius(const Shape& shape) {
  return std::min(
             {shape[axis_x], shape[axis_y], shape[axis_z] > 1 ? shape[axis_z] : shape[axis_x]}) /
         2;
}

/// The median of the corners.
double background(const Patch& particle) {
  const Index inner = inner_radius(particle.shape);
  std::vector<double> outside;
  for_each_radius(particle.shape, [&](Index i, Index squared) {
    if (squared >= inner * inner) outside.push_back(particle.values[i]);
  });
  const auto middle = outside.begin() + std::ssize(outside) / 2;
  std::ranges::nth_element(outside, middle);
  return *middle;
}

double lanczos(double x) {
  const double angle = std::numbers::pi * x;
  return x == 0 ? 1 : 3 * std::sin(angle) * std::sin(angle / 3) / (angle * angle);
}

double triangle(double x) {
  return 1 - std::abs(x);
}

/// Beyond the box the edge voxel goes on, as a template's background need not be 0.
Patch zoom(Patch patch, double ratio, double (*kernel)(double), double radius) {
  const double width = std::max(1.0, 1 / ratio);
  for (const int axis : spatial_axes) {
    const Index n = patch.shape[axis];
    if (n == 1) continue;
    Shape shape = patch.shape;
    shape[axis] = std::max<Index>(2, std::llround(static_cast<double>(n) * ratio));
    Patch next(shape);
    const Index middle = n / 2;
    Index out = 0;
    for_each_position(Box::of(shape), [&](Shape at) {
      const Index from_middle = at[axis] - shape[axis] / 2;
      const double place = static_cast<double>(middle) + static_cast<double>(from_middle) / ratio;
      double sum = 0;
      double weights = 0;
      for (auto i = static_cast<Index>(std::ceil(place - radius * width));
           static_cast<double>(i) <= place + radius * width; ++i) {
        const double weight = kernel((static_cast<double>(i) - place) / width);
        at[axis] = std::clamp<Index>(i, 0, n - 1);
        sum += weight * patch.values[Box::of(patch.shape).offset(at)];
        weights += weight;
      }
      next.values[out++] = sum / weights;
    });
    patch = std::move(next);
  }
  return patch;
}

}  // namespace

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
  Patch cube({1, 1, particle.is_plane() ? 1 : side, side, side});
  if (cube.shape == particle.shape) return particle;
  std::ranges::fill(cube.values, background(particle));
  Index i = 0;
  for_each_position(Box::of(particle.shape), [&](Shape at) {
    for (const int axis : spatial_axes) at[axis] += cube.shape[axis] / 2 - particle.shape[axis] / 2;
    cube.values[Box::of(cube.shape).offset(at)] = particle.values[i++];
  });
  return cube;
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
  return zoom(std::move(particle), ratio, &lanczos, 3);
}

Patch zoom_mask(Patch mask, double ratio) {
  const bool spherical = is_spherical(mask);
  Patch zoomed = zoom(std::move(mask), ratio, &triangle, 1);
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

}  // namespace voxmill

#pragma once

#include <vector>

#include "base/view.h"

namespace voxmill::matching {

/// A template or a mask: a small dense array whose centre is voxel floor(n / 2).
struct Patch {
  explicit Patch(const Shape& size = ones) : shape(size), values(product(size)) {}

  View view() const {
    return View::dense(reinterpret_cast<std::byte*>(const_cast<double*>(values.data())),
                       DType::float64, Box::of(shape));
  }
  bool is_plane() const { return shape[axis_z] == 1; }

  Shape shape;
  std::vector<double> values;
};

/// Calls `action(i, r2)` with each voxel's index and its squared distance from the centre.
template <class Action>
void for_each_radius(const Shape& shape, const Action& action) {
  Index i = 0;
  for_each_position(Box::of(shape), [&](const Shape& at) {
    Index squared = 0;
    for (const int axis : {axis_z, axis_y, axis_x})
      squared += (at[axis] - shape[axis] / 2) * (at[axis] - shape[axis] / 2);
    action(i++, squared);
  });
}

/// The radius of the largest sphere about the centre that the box holds.
Index inner_radius(const Shape& shape);

/// The median of the voxels outside that sphere.
double background(const Patch& particle);

/// Whether rotating about the centre leaves it as it is: its values follow from the radius alone,
/// and are 0 where the box cuts a sphere.
bool is_spherical(const Patch& mask);

/// The greatest distance from the centre, in voxels, at which the mask has half of its maximum.
double mask_radius(const Patch& mask);

/// Pads both sides of the shorter axes with the background. The centre stays the centre.
Patch pad_to_cube(const Patch& particle);

/// Crops or pads a patch to another shape, about its centre.
Patch reframe(const Patch& patch, const Shape& shape, double outside);

/// Mirrors a patch along x, about its centre.
Patch mirror_image(const Patch& patch, double outside);

/// Makes the default mask: a sphere with a soft edge around the template's density, within its box.
Patch soft_sphere(const Patch& particle);

/// Resamples a template about its centre, to `ratio` times as many voxels along each axis.
Patch zoom_template(Patch particle, double ratio);
/// Resamples a mask in the same way. Its values stay within 0 and 1, and a sphere stays a sphere.
Patch zoom_mask(Patch mask, double ratio);
/// Resamples a patch to a cube whose centre is where `middle` was. This keeps more of the finest
/// detail than zoom_template, and takes the patch to be 0 beyond its box.
Patch zoom_about(Patch patch, double ratio, const std::array<double, rank>& middle, Index side);

}  // namespace voxmill::matching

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

/// Calls `action(i, r2)` with each voxel's place and its squared distance from the centre.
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

/// From the centre to the nearest of the box's first faces.
Index inner_radius(const Shape& shape);

/// The median of the corners.
double background(const Patch& particle);

/// Whether rotating about the centre leaves it as it is: its values follow from the radius alone,
/// and are 0 where the box cuts a sphere.
bool is_spherical(const Patch& mask);

/// As far as the mask has half of its greatest value, in voxels.
double mask_radius(const Patch& mask);

/// With the background on both sides of its shorter axes, and the centre where it was.
Patch pad_to_cube(const Patch& particle);

/// In a box of another shape, with the centre where it was.
Patch reframe(const Patch& patch, const Shape& shape, double outside);

/// Along x, about the centre.
Patch mirror_image(const Patch& patch, double outside);

/// A sphere round what stands out from the template's background, with a soft edge, within the box.
Patch soft_sphere(const Patch& particle);

/// With voxels `ratio` times as many along each axis, and the centre where it was.
Patch zoom_template(Patch particle, double ratio);
/// Likewise. It stays within 0 and 1, and a sphere stays one.
Patch zoom_mask(Patch mask, double ratio);
/// To a cube whose centre is where `middle` was. It keeps more of the finest detail than
/// zoom_template, and is 0 beyond the box.
Patch zoom_about(Patch patch, double ratio, const std::array<double, rank>& middle, Index side);

}  // namespace voxmill::matching

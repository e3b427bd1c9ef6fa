#include "tasks/match/rotations/spline.h"

#include "base/error.h"
#include "engine/parallel.h"

namespace voxmill::matching {
namespace {

/// The box with a margin in which the coefficients die away. SciPy too takes them as 0 from 12
/// voxels on.
Box padded(const Shape& shape, int order, bool interpolates) {
  if (order < 0 || order > 5)
    fail(ErrorKind::invalid_argument, "the order must be from 0 to 5, not {}.", order);
  const Index pad = order + 1 + (interpolates && order > 1 ? 10 : 0);
  Box box = Box::of(shape);
  for (const int axis : {axis_z, axis_y, axis_x}) {
    if (axis != axis_z || shape[axis] > 1) box = box.with(axis, {-pad, shape[axis] + pad});
  }
  return box;
}

/// The poles of the filter that undoes a B-spline's smoothing; see Unser, "Splines: a perfect fit"
/// (1999).
std::vector<double> poles_of(int order) {
  if (order == 2) return {std::sqrt(8.0) - 3};
  if (order == 3) return {std::sqrt(3.0) - 2};
  if (order == 4) return {-0.36134122590022018, -0.013725429297339121};
  if (order == 5) return {-0.43057534709997379, -0.043096288203264653};
  return {};
}

/// Filters `count` lines at once. The lines are `across` apart, and the voxels of each are `along`
/// apart.
template <class T>
void filter_lines(T* data, Index length, Index along, Index count, Index across, double pole) {
  const auto z = static_cast<T>(pole);
  const auto gain = static_cast<T>((1 - pole) * (1 - 1 / pole));
  for (Index j = 0; j < count; ++j) data[j * across] *= gain;
  for (T* at = data + along; at < data + length * along; at += along) {
    for (Index j = 0; j < count; ++j)
      at[j * across] = gain * at[j * across] + z * at[j * across - along];
  }
  T* at = data + (length - 1) * along;
  for (Index j = 0; j < count; ++j) at[j * across] *= z / (z * z - 1);
  while (at != data) {
    at -= along;
    for (Index j = 0; j < count; ++j)
      at[j * across] = z * (at[j * across + along] - at[j * across]);
  }
}

template <class T>
void filter(const View& all, double pole, int threads) {
  T* const data = reinterpret_cast<T*>(all.data);
  const auto [t, c, depth, height, width] = all.box.shape();
  for_each_in_parallel(
      depth, threads, [=, height = height, width = width](Index z, int /*thread*/) {
        T* const plane = data + z * height * width;
        for (Index y = 0; y < height; y += 6)
          filter_lines(plane + y * width, width, 1, std::min<Index>(6, height - y), width, pole);
        filter_lines(plane, height, width, width, 1, pole);
      });
  if (depth == 1) return;
  for_each_in_parallel(height, threads,
                       [=, depth = depth, height = height, width = width](Index y, int /*thread*/) {
                         filter_lines(data + y * width, depth, height * width, width, 1, pole);
                       });
}

}  // namespace

Point box_centre(const Shape& shape) {
  const auto middle = [&](int axis) { return std::floor(static_cast<double>(shape[axis]) / 2); };
  return {middle(axis_x), middle(axis_y), middle(axis_z)};
}

AffineMap rigid_map(const Rotation& rotation, const Point& centre, const Point& translation) {
  AffineMap map{{}, centre};
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < 3; ++j) {
      // Quarter turns that carry the noise of a cosine still land on voxels.
      const double entry = rotation[3 * j + i];
      map.matrix[3 * i + j] =
          std::abs(entry - std::round(entry)) < 1e-14 ? std::round(entry) : entry;
      map.offset[i] -= map.matrix[3 * i + j] * (centre[j] + translation[j]);
    }
  }
  return map;
}

Spline::Spline(const Shape& shape, DType dtype, int order, bool interpolates)
    : shape_(shape),
      order_(order),
      interpolates_(interpolates),
      memory_(bytes(shape, dtype, order, interpolates)),
      all_(View::dense(memory_.bytes().data(), dtype, padded(shape, order, interpolates))) {}

Index Spline::bytes(const Shape& shape, DType dtype, int order, bool interpolates) {
  return padded(shape, order, interpolates).size() * item_size(dtype);
}

void Spline::prefilter(int threads) {
  for (const double pole : poles_of(interpolates_ ? order_ : 0)) {
    (all_.dtype == DType::float32 ? filter<float> : filter<double>)(all_, pole, threads);
  }
}

}  // namespace voxmill::matching

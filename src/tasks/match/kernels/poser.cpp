#include "tasks/match/kernels/poser.h"

#include "tasks/match/kernels/weights.h"

namespace voxmill::matching {
namespace {

View view_of(std::vector<double>& values, const Shape& shape) {
  values.resize(product(shape));
  return View::dense(reinterpret_cast<std::byte*>(values.data()), DType::float64, Box::of(shape));
}

/// Takes the discrete Laplacian, with 0 outside. The result has `size`,
/// which may be larger by as much on either side.
std::vector<double> laplacian(const std::vector<double>& values, const Shape& shape,
                              const Shape& size) {
  const Shape strides{0, 0, size[axis_y] * size[axis_x], size[axis_x], 1};
  std::vector<double> result(product(size));
  Index i = 0;
  for_each_position(Box::of(shape), [&](Shape at) {
    const double value = values[i++];
    double* centre = result.data();
    for (int axis = 0; axis < rank; ++axis) {
      at[axis] += (size[axis] - shape[axis]) / 2;
      centre += at[axis] * strides[axis];
    }
    for (int axis = shape[axis_z] == 1 ? axis_y : axis_z; axis < rank; ++axis) {
      *centre -= 2 * value;
      if (at[axis] > 0) centre[-strides[axis]] += value;
      if (at[axis] + 1 < size[axis]) centre[strides[axis]] += value;
    }
  });
  return result;
}

}  // namespace

Poser::Poser(const Probe& probe, const TileLayout& layout) : probe_(probe), layout_(layout) {
  if (!probe.filter) return;
  const View& spread = probe.filter->spread;
  if (layout.float64) {
    exact_.emplace(spread);
  } else {
    quick_.emplace(spread);
  }
}

void Poser::filter(const View& voxels) const {
  if (exact_) exact_->apply(voxels, voxels);
  if (quick_) quick_->apply(voxels, voxels);
}

void Poser::turn(const AffineMap& map, const View& to, const View* needed) const {
  sample_spline_on_cpu(probe_.spline, probe_.order, map, to,
                       probe_.filter ? &probe_.filter->support : needed);
  filter(to);
}

double Poser::pose(const AffineMap& map, Kernels& kernels) const {
  auto& [values, weights, squares] = kernels;
  const Shape shape = probe_.mask.box.shape();
  if (probe_.form != Probe::Form::standardised) {
    turn(map, view_of(values, shape), nullptr);
    if (probe_.form == Probe::Form::laplacians)
      values = laplacian(laplacian(values, shape, shape), shape, layout_.kernel);
    return 1;
  }
  const bool fresh = weights.empty();
  const View where = view_of(weights, shape);
  if (probe_.mask_spline) {
    sample_spline_on_cpu(*probe_.mask_spline, probe_.order, map, where, nullptr);
    divide_by_sum(weights);
  } else if (fresh) {
    copy(probe_.mask, where);
  }
  turn(map, view_of(values, shape), &where);
  const auto [mean, deviation] = weighted_moments(values, weights);
  const double scale = deviation > 1e-12 ? 1 / deviation : 0;
  const bool has_squares = layout_.scoring == Scoring::both_masks;
  if (has_squares) squares.resize(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double standard = (values[i] - mean) * scale;
    values[i] = weights[i] * standard;
    if (has_squares) squares[i] = values[i] * standard;
  }
  return deviation;
}

}  // namespace voxmill::matching

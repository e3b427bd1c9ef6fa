#include "tasks/match/template/masks.h"

#include <map>
#include <numbers>

#include "base/error.h"

namespace voxmill::matching {
namespace {

/// By default, the mask starts to fall this many voxels outside the density.
constexpr double margin = 1;

template <class Action>
void for_each_offset(const Shape& shape, const Action& action) {
  Index i = 0;
  const auto from_centre = [&](const Shape& at, int axis) {
    const Index offset = at[axis] - shape[axis] / 2;
    return static_cast<double>(offset);
  };
  for_each_position(Box::of(shape), [&](const Shape& at) {
    action(i++,
           std::array{from_centre(at, axis_z), from_centre(at, axis_y), from_centre(at, axis_x)});
  });
}

double length_of(const std::array<double, 3>& at) {
  return std::sqrt(at[0] * at[0] + at[1] * at[1] + at[2] * at[2]);
}

}  // namespace

void MaskMaker::check(const TemplateOptions& options) {
  const std::map<std::string, std::pair<std::size_t, std::string_view>> sizes{
      {"sphere", {1, "its radius"}},
      {"ellipsoid", {3, "its radii along z, y and x"}},
      {"cylinder", {2, "its half height and its radius"}},
      {"density", {1, "its distance from the density"}}};
  const auto found = sizes.find(options.mask_shape);
  if (found == sizes.end())
    fail(ErrorKind::invalid_argument,
         "'{}' is not a shape of mask. Choose from sphere, ellipsoid, cylinder, density.",
         options.mask_shape);
  const auto is_length = [](double value) { return value > 0 && value < 1e6; };
  if ((!options.mask_size.empty() && options.mask_size.size() != found->second.first) ||
      !std::ranges::all_of(options.mask_size, is_length))
    fail(ErrorKind::invalid_argument, "the size of this mask is {}, in angstroms.",
         found->second.second);
  if (options.mask_edge.value_or(0) != 0 && !is_length(options.mask_edge.value_or(0)))
    fail(ErrorKind::invalid_argument, "the mask's edge is a width in angstroms, from 0 on.");
  if (!(options.threshold > 0 && options.threshold < 1))
    fail(ErrorKind::invalid_argument,
         "the threshold is a share of the greatest density, between 0 and 1.");
}

template <class Measure>
double MaskMaker::extent(const Measure& measure) const {
  std::vector<double> values(body_.size());
  std::ranges::transform(body_, values.begin(), measure);
  // A few specks of noise must not widen the mask.
  const auto nearly_all = values.end() - 1 - std::ssize(values) / 500;
  std::ranges::nth_element(values, nearly_all);
  return *nearly_all;
}

MaskMaker::MaskMaker(const Patch& density, const TemplateOptions& options)
    : shape_(options.mask_shape),
      edge_(options.mask_edge ? *options.mask_edge / options.voxel_size : 3),
      size_(options.mask_size) {
  for_each_offset(density.shape, [&](Index i, const Offset& at) {
    if (density.values[i] >= options.threshold) body_.push_back(at);
  });
  if (body_.empty()) body_.push_back({});
  for (double& length : size_) length /= options.voxel_size;
  if (!size_.empty()) return;
  const auto along = [this](int i) {
    return extent([i](const Offset& at) { return std::abs(at.at(i)); });
  };
  if (shape_ == "sphere") size_ = {extent(length_of)};
  if (shape_ == "density") size_ = {0};
  if (shape_ == "cylinder")
    size_ = {along(0), extent([](const Offset& at) { return std::hypot(at[1], at[2]); })};
  if (shape_ == "ellipsoid") {
    size_ = {along(0) + 0.5, along(1) + 0.5, along(2) + 0.5};
    const double scale = extent([this](const Offset& at) {
      return length_of({at[0] / size_[0], at[1] / size_[1], at[2] / size_[2]});
    });
    for (double& length : size_) length *= scale;
  }
  for (double& length : size_) length += margin;
}

double MaskMaker::reach() const {
  if (shape_ == "density") return extent(length_of) + size_[0] + edge_;
  return (shape_ == "cylinder" ? std::hypot(size_[0], size_[1]) : std::ranges::max(size_)) + edge_;
}

double MaskMaker::distance_outside(const Offset& at, double limit) const {
  // A sphere that the box would cut is made smaller. It then stays a sphere, and needs no rotating.
  if (shape_ == "sphere") return length_of(at) - std::max(std::min(size_[0], limit - edge_), 0.0);
  if (shape_ == "cylinder")
    return std::hypot(std::max(std::abs(at[0]) - size_[0], 0.0),
                      std::max(std::hypot(at[1], at[2]) - size_[1], 0.0));
  const double scaled = length_of({at[0] / size_[0], at[1] / size_[1], at[2] / size_[2]});
  return scaled > 1 ? length_of(at) * (1 - 1 / scaled) : 0;
}

/// Computes each voxel's squared distance to the density, one axis at a time. The result is exact
/// as far as the mask reaches.
Patch MaskMaker::squared_distances(const Shape& shape) const {
  Patch squares(shape);
  std::ranges::fill(squares.values, std::numeric_limits<double>::infinity());
  const Index side = shape[axis_x];
  for (const Offset& at : body_) {
    Index place = 0;
    bool inside = true;
    for (const double offset : at) {
      const Index index = static_cast<Index>(offset) + side / 2;
      inside = inside && index >= 0 && index < side;
      place = place * side + index;
    }
    if (inside) squares.values[place] = 0;
  }
  const auto far = static_cast<Index>(std::ceil(size_[0] + edge_));
  for (const Index stride : {Index{1}, side, side * side}) {
    const std::vector<double> before = squares.values;
    for (Index i = 0; i < product(shape); ++i) {
      const Index at = i / stride % side;
      for (Index step = -std::min(far, at); step <= std::min(far, side - 1 - at); ++step)
        squares.values[i] = std::min(squares.values[i],
                                     before[i + step * stride] + static_cast<double>(step * step));
    }
  }
  return squares;
}

Patch MaskMaker::make(Index side) const {
  const Shape shape{1, 1, side, side, side};
  const bool follows = shape_ == "density";
  Patch mask = follows ? squared_distances(shape) : Patch(shape);
  const auto limit = static_cast<double>(inner_radius(shape));
  for_each_offset(shape, [&](Index i, const Offset& at) {
    const double outside =
        follows ? std::sqrt(mask.values[i]) - size_[0] : distance_outside(at, limit);
    mask.values[i] = outside <= 0       ? 1
                     : outside >= edge_ ? 0
                                        : (1 + std::cos(std::numbers::pi * outside / edge_)) / 2;
  });
  return mask;
}

}  // namespace voxmill::matching

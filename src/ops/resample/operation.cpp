#include "ops/operation.h"
#include "base/error.h"
#include "ops/resample/resample.h"

namespace voxmill {
namespace {

Shape shape_after(const Info& info, const ResampleOptions& options) {
  Shape shape = info.shape;
  if (!options.shape.empty()) {
    if (!options.voxel_size.empty()) {
      fail(ErrorKind::invalid_argument, "resample to a voxel size or to a shape, not to both.");
    }
    const Shape wanted = info.spread(options.shape, "the shape", Index{1});
    for (const int axis : spatial_axes) shape[axis] = wanted[axis];
    return shape;
  }
  std::array<double, rank> sizes = info.comparable_scales();
  std::array<double, rank> targets{};
  // The axis along which projections lie has angles, and no voxel size.
  const auto is_space = [&](int axis) {
    return info.axes[axis].present && (axis != axis_z || !info.projections);
  };
  if (options.voxel_size.empty()) {
    targets.fill(std::numeric_limits<double>::infinity());
    for (const int axis : spatial_axes) {
      if (is_space(axis)) targets.fill(std::min(targets[0], sizes[axis]));
    }
  } else {
    targets = info.spread(options.voxel_size, "the voxel size to resample to", 1.0);
    for (const int axis : spatial_axes) sizes[axis] = std::abs(info.axes[axis].scale);
  }
  for (const int axis : spatial_axes) {
    if (!is_space(axis)) continue;
    const double length =
        std::nearbyint(static_cast<double>(shape[axis]) * sizes[axis] / targets[axis]);
    shape[axis] = length > 1 ? static_cast<Index>(std::min(length, 0x1p62)) : 1;
  }
  return shape;
}

class ResampleOperation final : public Operation {
 public:
  Parameters parameters() override { return parameters_of(options_); }

  Chain apply(const OperationInput& input) override {
    const Info& info = input.info();
    const bool discrete = info.label || info.dtype == DType::boolean;
    const Interpolation usual = discrete ? Interpolation::nearest : Interpolation::linear;
    const Interpolation method =
        options_.method.empty() ? usual : parse_interpolation(options_.method);
    const Shape shape = shape_after(info, options_);
    return input.then(shape == info.shape ? nullptr
                                          : make_resample(info, shape, method, options_.antialias));
  }

 private:
  ResampleOptions options_;
};

}  // namespace

Parameters parameters_of(ResampleOptions& options) {
  return {{"voxel_size",
           &options.voxel_size,
           "Z,Y,X",
           "Resample to this voxel size; isotropic takes the smallest for all axes",
           {.flag = "resample", .unset = "isotropic"}},
          {"shape", &options.shape},
          {"method", &options.method},
          {"antialias", &options.antialias}};
}

OperationKind resample_operation() {
  return {make_operation<ResampleOperation>,
          40,
          {R"({"voxel_size": "isotropic"})", R"({"voxel_size": [1.5]})",
           R"({"shape": [20, 75, 70], "method": "cubic"})",
           R"({"shape": [7, 60, 75], "method": "nearest"})",
           R"({"shape": [20, 9, 75], "antialias": false})"}};
}

}  // namespace voxmill

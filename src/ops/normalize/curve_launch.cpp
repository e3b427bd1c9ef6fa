#include "device/gpu/gpu.h"
#include "ops/normalize/curve.h"

namespace voxmill {
namespace {

/// curve.cl declares the same members in the same order.
struct Curve {
  double scale, exact_low, exact_width;
  FloatRamp ramp;
  float gamma, ceiling, first, last, span;
  std::int32_t in_floats, has_gamma;
};

Curve curve_of(const Normalization& n) {
  const auto single = [](double value) { return static_cast<float>(value); };
  const double scale = std::isfinite(n.high - n.low) ? 1 : 0.5;
  const std::optional<FloatRamp> ramp = float_ramp(n);
  return {scale,
          scale * n.low,
          scale * n.high - scale * n.low,
          ramp.value_or(FloatRamp{}),
          single(n.gamma),
          single(n.ceiling),
          single(n.first),
          single(n.last),
          single(n.last - n.first),
          ramp ? 1 : 0,
          n.gamma != 1 ? 1 : 0};
}

}  // namespace

std::optional<FloatRamp> float_ramp(const Normalization& n) {
  if (!(std::max(-n.low, n.high) < 1e30 && n.high - n.low > 1e-30)) return std::nullopt;
  FloatRamp ramp{static_cast<float>(n.low)};
  ramp.low_rest = static_cast<float>(n.low - ramp.low);
  // A voxel that equals `high` must give exactly 1, so the width takes the same roundings.
  const auto high = static_cast<float>(n.high);
  ramp.width =
      high == n.high ? high - ramp.low - ramp.low_rest : static_cast<float>(n.high - n.low);
  return ramp;
}

void apply_curve(const Device& device, const View& from, const View& to, const Normalization& n) {
  if (device.accelerator() == nullptr) {
    apply_curve_on_cpu(from, to, n);
    return;
  }
  gpu::map_voxels(gpu::lane_of(device), {{"curve", from.dtype}, "normalize_voxels"}, from, to,
                  curve_of(n));
}

}  // namespace voxmill

#pragma once

#include "device/device.h"

namespace voxmill::gpu {
class Call;
}  // namespace voxmill::gpu

namespace voxmill::matching {

/// Takes (x, y, z) to matrix * (x, y, z) + offset; the matrix is row by row.
struct AffineMap {
  std::array<double, 9> matrix{};
  std::array<double, 3> offset{};
};

/// Samples the B-spline with these coefficients where `map` takes each voxel of `to`. That is 0
/// where a tap is outside them, or `where` is 0. All have one dtype, float32 or float64.
void sample_spline(const Device& device, const View& spline, int order, const AffineMap& map,
                   const View& to, const View* where);
void sample_spline_on_cpu(const View& spline, int order, const AffineMap& map, const View& to,
                          const View* where);

/// Samples a spline for each c of `to`, under the map for that c. All views are on the call's GPU.
void sample_splines(gpu::Call& call, const View& spline, int order, std::span<const AffineMap> maps,
                    const View& to, const View* where);

}  // namespace voxmill::matching

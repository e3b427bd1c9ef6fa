#include "device/fft_plan.h"
#include "tasks/match/kernels/tile_geometry.h"

namespace voxmill::matching {
namespace {

// Processor cycles per element, estimated for AVX2. Only the ranking of tiles rests on them.
constexpr double multiplying = 2;
constexpr double transposition = 4;
constexpr double scoring = 6;
constexpr double memory_trip = 5;
constexpr double call = 40;
constexpr double sampling = 100;  ///< The cycles to sample a spline for one voxel.

double fft_cycles(Index length) {
  double cycles = 0;
  for (const int radix : fft_radices(length)) cycles += radix >= 5 ? 4.2 : 3.1;
  return cycles * static_cast<double>(length) + call;
}

/// A factor on the time: 1 while the bytes fit a cache, and up to 1 + `most` as they outgrow it.
double spill(Index bytes, Index cache, double most) {
  return 1 + most * std::max(0.0, 1 - static_cast<double>(cache) / static_cast<double>(bytes));
}

}  // namespace

TileCost tile_cost(const TileLayout& layout, Index lanes) {
  const TileGeometry g(layout, lanes);
  const Index element = 2 * lanes * (layout.float64 ? 8 : 4);
  const auto real = [](Index count) { return static_cast<double>(count); };
  const auto along = [&](int axis, int buffers) {
    return fft_cycles(layout.size[axis]) *
           spill(buffers * layout.size[axis] * element, 32 * kibibyte, 0.7);
  };
  const auto plane = [&](Index rows) {
    const double blocks = real(ceil_div(rows, lanes));
    return real(g.x_blocks) * along(axis_y, 1) +
           blocks * (along(axis_x, 1) + transposition * real(g.row));
  };
  const double depth = real(layout.size[axis_z]);
  const double planes = real(layout.valid[axis_z]);
  const double columns =
      real(g.columns) * ((g.images + g.terms) * along(axis_z, 2) +
                         depth * (g.images * memory_trip + g.terms * multiplying) +
                         g.terms * planes * 2 * memory_trip);
  const double in_cache = spill(g.terms * g.spatial * element, 400 * kibibyte, 0.35);
  const double kernels = g.images * real(layout.kernel[axis_z]) *
                         (plane(layout.kernel[axis_y]) + memory_trip * real(g.columns));
  const double outputs = planes * (g.terms * plane(layout.valid[axis_y]) * in_cache +
                                   (scoring + memory_trip) * real(g.outputs));
  const Index splines = layout.scoring == Scoring::plain ? 1 : 2;
  return {g.shared * element + 16 * layout.filter_voxels,
          g.own * element +
              (6 * product(layout.kernel) + 2 * layout.filter_voxels) * Index{sizeof(double)},
          columns + kernels + outputs, 2 * sampling * real(splines * product(layout.kernel))};
}

}  // namespace voxmill::matching

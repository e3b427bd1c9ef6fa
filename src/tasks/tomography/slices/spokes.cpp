#include "tasks/tomography/slices/spokes.h"

#include <cmath>
#include <numbers>

#include "base/fourier.h"
#include "tasks/tomography/slices/gridding_kernel.h"

namespace voxmill::tomography {

Spokes::Spokes(const SliceGeometry& geometry) : size(slice_size(geometry)) {
  // Multiples of 8 and 16 have the fastest stages. Small slices get a finer grid, which costs them
  // next to nothing.
  padded = 16 * smooth_length(ceil_div(size, 8));
  const auto cells = static_cast<Index>(std::ceil(GriddingKernel::oversampling * size));
  grid = 8 * smooth_length(ceil_div(std::max<Index>(cells, 32), 8));

  const std::vector<double> shares =
      angle_shares(geometry.angles, joins_opposites(geometry) ? 360 : 180);
  const double step = static_cast<double>(grid_cell) * grid / padded;
  const double off_axis = size % 2 == 0 ? 0.5 : 0;
  std::vector<Spoke> single;
  for (Index i = 0; i < std::ssize(geometry.angles); ++i) {
    const double angle = std::fmod(geometry.angles[i], 360) * std::numbers::pi / 180;
    const double cosine = std::cos(angle);
    const double sine = std::sin(angle);
    // All transforms have the forward sign, so a spoke that points along the projection's own
    // direction holds the conjugate of its spectrum.
    const bool along = cosine >= 0;
    const SpokePart part{i, shares[i], geometry.centre + off_axis * (cosine - sine), along};
    single.push_back({std::max<GridPlace>(std::llround(step * std::abs(cosine)), 1),
                      std::llround(step * (along ? -sine : sine)),
                      {part, SpokePart{}}});
  }
  const auto direction = [](const Spoke& spoke) {
    return static_cast<double>(spoke.row_step) /
           static_cast<double>(spoke.column_step + std::abs(spoke.row_step));
  };
  std::ranges::stable_sort(single, {}, direction);

  // Directions count as the same if they part by a thousandth of a voxel at the slice's rim.
  const double same = step * std::min(2e-3 / size, 1e-6);
  for (const Spoke& spoke : single) {
    if (!all.empty() && all.back().parts[1].projection < 0 &&
        std::hypot(spoke.column_step - all.back().column_step,
                   spoke.row_step - all.back().row_step) <= same) {
      all.back().parts[1] = spoke.parts[0];
    } else {
      all.push_back(spoke);
    }
  }
}

Index Spokes::grid_columns() const {
  return grid / 2 + GriddingKernel::taps;
}

Range Spokes::reaching(const Spoke& spoke, Range columns) const {
  // The first column that a sample reaches is its place, rounded.
  const auto first_at = [&](Index column) {
    if (column <= 0) return Index{0};
    return std::min(ceil_div(column * grid_cell - grid_cell / 2, spoke.column_step), samples());
  };
  return {first_at(columns.begin - (GriddingKernel::taps - 1)), first_at(columns.end)};
}

}  // namespace voxmill::tomography

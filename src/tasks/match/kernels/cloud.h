#pragma once

#include <array>
#include <span>
#include <vector>

#include "base/box.h"

// These kernels sum over weighted points in a small field. They run only on the CPU.

namespace voxmill::matching {

/// Weighted points. All lists have the same length, which is a whole number of blocks.
struct Points {
  static constexpr std::size_t block = 16;

  std::vector<float> x;
  std::vector<float> y;
  std::vector<float> z;
  std::vector<float> weight;
};

/// A cube of floats in C order, or a square. No point may come within a voxel of its edge.
struct PointField {
  const float* values = nullptr;
  std::int32_t row = 0;    ///< The floats from one row to the next.
  std::int32_t plane = 0;  ///< The floats from one plane to the next, or 0 for a square.
};

/// Rotates the points by `matrix`, moves them to `centre`, and interpolates the field there
/// linearly. Returns the sum of weight times value, that of weight times gradient, and its moment
/// about the centre.
std::array<float, 7> sum_slopes(const Points& points, const PointField& field,
                                const std::array<float, 9>& matrix,
                                const std::array<float, 3>& centre);

/// The values of several fields at one place.
struct alignas(64) PointRow {
  std::array<float, Points::block> values{};
};

/// Sums the rows at `places`, each times its point's weight.
PointRow sum_rows(const Points& points, std::span<const PointRow> table,
                  std::span<const std::int32_t> places);

}  // namespace voxmill::matching

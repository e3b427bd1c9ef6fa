#pragma once

#include <string_view>

#include "ops/resample/axis.h"

namespace voxmill {

enum class Interpolation : std::uint8_t { nearest, linear, cubic };

std::string_view interpolation_name(Interpolation method);
/// Throws for any other name.
Interpolation parse_interpolation(std::string_view name);

/// Resamples one axis from n voxels to m. Output j samples input position (j + 0.5) n / m - 0.5.
class Zoom {
 public:
  /// With `antialias`, shrinking widens the kernel by n / m.
  Zoom(Index n, Index m, Interpolation method, bool antialias);

  /// The input under the kernels of a range of outputs.
  Range input_range(Range output) const {
    return {reach(output.begin).begin, reach(output.end - 1).end};
  }
  Index input_extent(Index outputs) const;

  /// The table of all outputs. If it would be large, only its width is set.
  const Taps& taps() const { return taps_; }
  bool has_table() const { return !taps_.positions.empty(); }
  /// The table of some outputs, which it counts from 0.
  Taps taps_of(Range outputs) const;
  /// Without a table, how many outputs to ask for at a time, and the memory that they take.
  Index outputs_at_once() const;
  Index bytes_at_once() const;

 private:
  Range reach(Index j) const;

  Index n_;
  Index m_;
  Interpolation method_;
  // Distances are whole numbers, in units of 1 / 2m voxel, so that a zero of the kernel is exact.
  Index unit_;    ///< The distance at which the kernel's argument is 1.
  Index radius_;  ///< The distance from which on the kernel is 0.
  Taps taps_;
};

}  // namespace voxmill

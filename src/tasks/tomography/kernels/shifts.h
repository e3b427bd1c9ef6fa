#pragma once

#include "device/device.h"

namespace voxmill::tomography {

/// Shifts of y and x at the centres of equal tiles, row by row. Between the centres and beyond them
/// they run on linearly.
struct ShiftField {
  struct Spacing {
    Index count = 1;
    double first = 0;  ///< The centre of the first tile.
    double step = 1;
  };
  Spacing rows;
  Spacing columns;
  std::span<const std::array<float, 2>> shifts;
};

/// Tiles are compared at every whole shift up to this, either way.
inline constexpr Index shift_reach = 10;
inline constexpr Index shift_span = 2 * shift_reach + 1;

/// This is larger than any shift, so adding it before truncating gives the floor.
inline constexpr Index shift_bias = 8 * shift_reach;

/// Sums the products of a float32 tile with each place in `image`, which is larger by shift_reach
/// on every side. The tile is at least 16 wide.
void correlate_shifts(const Device& device, const View& tile, const View& image,
                      std::span<double> sums);
void correlate_shifts_on_cpu(const View& tile, const View& image, std::span<double> sums);

/// Samples a whole float32 frame, bilinearly, at each pixel of `to` plus its shift.
void warp_frame(const Device& device, const View& from, const ShiftField& field, const View& to,
                Scratch& scratch);
void warp_frame_on_cpu(const View& from, const ShiftField& field, const View& to, Scratch& scratch);

inline Index warp_scratch_bytes(const ShiftField::Spacing& columns) {
  return Scratch::footprint(columns.count * 2 * Index{sizeof(float)});
}

}  // namespace voxmill::tomography

#pragma once

#include <optional>

#include "base/worker.h"

namespace voxmill {

struct FrameWeights {
  float dark = 0;  ///< How far the dark lies from the first towards the second.
  std::array<float, 2> flats{1, 0};
};

/// What corrects some frames: (x - dark) / (weights . flats). The views are float32, with the
/// frames' y and x.
struct FrameCorrection {
  std::array<View, 2> darks;
  std::array<View, 2> flats;
  std::span<const FrameWeights> weights;  ///< From the first frame on.
  std::optional<float> nan_value;
};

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

/// Beyond any shift, so that adding it before truncating gives the floor.
inline constexpr Index shift_bias = 8 * shift_reach;

enum class FrameMethod : std::uint8_t { mean, median };

/// Of `reduce_frames`, for this many.
inline Index frames_scratch_bytes(Index count) {
  return Scratch::footprint(count * 64);
}

inline Index warp_scratch_bytes(const ShiftField::Spacing& columns) {
  return Scratch::footprint(columns.count * 2 * Index{sizeof(float)});
}

}  // namespace voxmill

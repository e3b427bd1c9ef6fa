#pragma once

#include "device/device.h"

namespace voxmill::tomography {

struct FrameWeights {
  float dark = 0;  ///< How far the dark lies from the first towards the second.
  std::array<float, 2> flats{1, 0};
};

/// The references that correct a run of frames, as (x - dark) / (weights . flats). The views are
/// float32, with the frames' y and x.
struct FrameCorrection {
  std::array<View, 2> darks;
  std::array<View, 2> flats;
  std::span<const FrameWeights> weights;  ///< There is one for each frame.
  std::optional<float> nan_value;
};

/// Counts the quotients that are not finite or not positive.
struct BadQuotients {
  Index not_finite = 0;
  Index not_positive = 0;
};

/// Writes the quotients as float32. `to` may be `from`.
BadQuotients divide_by_flats(const Device& device, const View& from, const View& to,
                             const FrameCorrection& correction);
BadQuotients divide_by_flats_on_cpu(const View& from, const View& to,
                                    const FrameCorrection& correction);

}  // namespace voxmill::tomography

#pragma once

#include <vector>

#include "device/device.h"

namespace voxmill {

/// How each output position along an axis comes from the input. Tap k of output j is at
/// [k * outputs + j].
///
/// Tap 0 is the heaviest, and the result is x0 + the sum over the others of weight * (x - x0). In
/// that form a constant stays exactly constant. A tap that is not needed repeats tap 0, with weight
/// 0.
struct Taps {
  Index outputs = 0;
  Index width = 1;  ///< With one tap, voxels of any type are copied.
  std::vector<std::int32_t> positions;
  std::vector<double> weights;
  std::vector<float> float_weights;
};

/// Resamples along one axis, between views of one dtype. That is float32 or float64, unless there
/// is only one tap.
void resample_axis(const Device& device, const View& from, const View& to, int axis,
                   const Taps& taps, Scratch& scratch);
void resample_axis_on_cpu(const View& from, const View& to, int axis, const Taps& taps,
                          Scratch& scratch);

inline Index resample_scratch_bytes(const Taps& taps) {
  return Scratch::footprint(2 * taps.width * Index{sizeof(double)});
}

}  // namespace voxmill

#pragma once

#include "device/device.h"

namespace voxmill::tomography {

enum class FrameMethod : std::uint8_t { mean, median };

/// Makes one frame of all frames of float32, as NumPy's mean or median does.
void reduce_frames(const Device& device, const View& from, const View& to, FrameMethod method,
                   Scratch& scratch);
void reduce_frames_on_cpu(const View& from, const View& to, FrameMethod method, Scratch& scratch);

/// The scratch that `reduce_frames` needs for so many frames.
inline Index frames_scratch_bytes(Index count) {
  return Scratch::footprint(count * 64);
}

/// A float32 pixel at least `threshold` above the median of its 3 x 3 neighbourhood becomes that
/// median. The edges of `from` repeat, and a NaN beside a pixel counts as the pixel. Returns how
/// many pixels were replaced.
Index remove_hot_pixels(const Device& device, const View& from, const View& to, float threshold);
Index remove_hot_pixels_on_cpu(const View& from, const View& to, float threshold);

}  // namespace voxmill::tomography

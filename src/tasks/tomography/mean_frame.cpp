#include "tasks/tomography/mean_frame.h"

#include "engine/computed/accumulate.h"

namespace voxmill::tomography {

Plane measure_mean_frame(const Chain& frames, std::string_view name, const RunOptions& run) {
  // A value beyond this is no transmission, and one such frame would spoil its pixel in all.
  constexpr double largest = 0x1p24 - 1;
  Plane mean(frame_shape(frames.info(), name));
  Context context(run);
  context.reserve(mean.view().byte_count());
  accumulate_into(frames, {axis_z, Accumulation::Method::mean, largest}, mean.view(), context, name,
                  "averaging");
  context.release_notes();
  for (float& pixel : mean.pixels()) pixel = pixel > 0 ? pixel : 1;
  return mean;
}

}  // namespace voxmill::tomography

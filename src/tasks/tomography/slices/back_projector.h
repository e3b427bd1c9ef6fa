#pragma once

#include <functional>
#include <memory>

#include "engine/context.h"
#include "tasks/tomography/slices/geometry.h"

namespace voxmill::tomography {

/// This many slices take hardly longer than one, since each has a lane of the processor's vectors.
/// They need not start at a multiple of it: no slice has any effect on another.
inline constexpr Index slices_together = 8;

/// The bytes that a BackProjector needs, beside its input and output, to compute `together` slices
/// at a time. All threads work on the same slices, so a further thread needs little. With one
/// thread and one slice this is the least budget.
Index back_projection_bytes(const SliceGeometry& geometry, int threads,
                            Index together = slices_together);

/// Filtered back-projection. No voxel depends on the threads, the budget or the box asked for.
/// It holds its memory while it lives, so keep it from slab to slab. One thread uses it at a time.
class BackProjector {
 public:
  /// Checks the geometry, and plans the fastest way within `memory` bytes and `threads`, for calls
  /// of at most `rows` rows. Throws an error of the kind `memory` if nothing fits.
  BackProjector(const SliceGeometry& geometry, int threads, Index memory,
                Index rows = slices_together);
  ~BackProjector();
  BackProjector(const BackProjector&) = delete;
  BackProjector& operator=(const BackProjector&) = delete;

  /// The number of slices that it computes at a time, from 1 to `slices_together`.
  Index together() const;

  /// Fills `slices`, which is any box of (z, y, x) within the slices' size. `sinograms` holds line
  /// integrals, with those rows along z, all angles along y and all columns along x. Both are
  /// float32 on the host, with any strides. `report` is often called on this thread with the number
  /// of slices that are done, and may throw to stop the work.
  void run(const View& sinograms, const View& slices,
           const std::function<void(Index)>& report = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Runs a BackProjector once, on the context's threads, within what its baseline leaves of its
/// budget, and with its progress.
void back_project(const SliceGeometry& geometry, const View& sinograms, const View& slices,
                  Context& context);

}  // namespace voxmill::tomography

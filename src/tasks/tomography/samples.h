#pragma once

#include "engine/context.h"
#include "volume/chain.h"

namespace voxmill::tomography {

/// Pixels that are spread evenly over a frame, row by row.
struct SampleGrid {
  /// Makes the grid as fine as a few megabytes allow for `frames` frames of that shape.
  SampleGrid(const Shape& frame, Index frames);

  Index size() const { return rows * columns; }

  Box box;  ///< It spans the grid from its first pixel to its last.
  Shape steps = ones;
  Index rows = 1;
  Index columns = 1;
};

/// The pixels of a grid in each frame of a run. The checks of flats and darks look only at these.
class Samples {
 public:
  Samples(const SampleGrid& grid, Index count) : grid_(grid), values_(count * grid.size()) {}

  /// Reads the samples from frames along z.
  static Samples read(const Chain& frames, const SampleGrid& grid, Context& context,
                      std::string_view name);

  /// Copies the samples that lie in a float32 part of the run. Threads may take different parts at
  /// once.
  void take(const View& part);

  Index count() const { return std::ssize(values_) / grid_.size(); }
  std::span<const float> frame(Index k) const {
    return std::span(values_).subspan(k * grid_.size(), grid_.size());
  }

 private:
  View view();

  SampleGrid grid_;
  std::vector<float> values_;
};

}  // namespace voxmill::tomography

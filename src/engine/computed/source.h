#pragma once

#include "engine/context.h"
#include "volume/chain.h"

// A step maps each axis to itself and works on what fits a core's cache. What mixes axes, or needs
// more input than fits in memory, is instead a new source that runs passes over its input.

namespace voxmill {

/// Fills a box, whose strides may be any, within the context's budget and on its threads. No voxel
/// may depend on the box. What the context tallies and is told reaches the outer pass.
using Compute = std::function<void(const View&, Context&)>;

/// A computation that makes each plane whole, from one row of all planes of its input.
struct FromRows {
  /// Is called once for each pass, so that its result may keep memory from box to box. That must
  /// read the chain given here, which has the input's voxels but may take them from a copy.
  std::function<Compute(const Chain& input)> start;
  /// The budget beyond which it is no faster on this many threads.
  std::function<Index(int threads)> ample_memory;
};

/// How the voxels of a computed source come from its input.
struct Computation {
  Info info;
  /// The least box of output that is worth computing alone. The planner asks for larger boxes.
  Shape grain = ones;
  /// The budget within which it can fill any box, not counting that box. Like `window_budget`, it
  /// includes what the input's steps hold.
  Index least_memory = 0;
  /// The voxels of the input that a box of output depends on.
  std::function<Box(const Box&)> input_box;
  /// Several calls of the library may run it at once.
  Compute compute;
  std::optional<FromRows> from_rows;  ///< If it is set, it takes the place of `compute`.
  bool makes_whole_planes = false;    ///< Whether a part of a plane costs as much as all of it.
};

/// A volume that is computed from `input` when it is read. A pass over it lends the computation all
/// of its threads, and the memory that it does not need itself.
Chain computed_from(const Chain& input, Computation computation);

class ComputedSource final : public Source {
 public:
  /// `kept_bytes` of the memory that it is lent are taken by the input's source.
  ComputedSource(const Chain& input, Computation computation, Index kept_bytes = 0);

  const Chain& input() const { return input_; }
  const Computation& computation() const { return computation_; }
  /// The voxels of the input's source that a box depends on.
  Box source_box(const Box& box) const { return input_.input_box(computation_.input_box(box)); }

  std::unique_ptr<Reader> open_reader() const override;
  StoredBox stored_box(const Box& box) const override;

 private:
  Chain input_;
  Computation computation_;
  Index kept_bytes_;
};

/// The most planes of this size that a chunk or a grain should span, if they are computed whole.
/// It is a power of two. A pass holds that many at a time, so as to compute none twice.
Index most_whole_planes(Index plane_bytes);

}  // namespace voxmill

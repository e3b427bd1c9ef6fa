#pragma once

#include "volume/source.h"
#include "volume/step.h"

namespace voxmill {

/// A source and the steps after it: the value behind the public Volume.
class Chain {
 public:
  Chain(SourcePtr source, Info info) : source_(std::move(source)), source_info_(std::move(info)) {}

  const Source& source() const { return *source_; }
  const SourcePtr& shared_source() const { return source_; }
  const Info& source_info() const { return source_info_; }
  const Info& info() const { return steps_.empty() ? source_info_ : steps_.back()->info(); }
  const std::vector<StepPtr>& steps() const { return steps_; }
  Chain then(StepPtr step) const;
  /// The same steps after another source of the same voxels.
  Chain with_source(SourcePtr source) const;
  /// Whether the voxels are those of the input, with nothing computed from them.
  bool is_as_stored() const { return steps_.empty() && !source_->layout().is_computed(); }
  /// The same chain for voxels that are labels, in which no step mixes them. Throws if one must.
  Chain as_labels() const;
  /// The warnings of all steps whose arguments were probably not meant.
  std::vector<Remark> doubts() const;

  // These say which voxels of the source the output needs, as Step's do for one step.
  Range input_range(int axis, Range output) const;
  Box input_box(const Box& output) const;
  Shape input_extents(const Shape& output) const;
  /// Whether the output is just a box of the source.
  bool only_crops() const;
  /// Throws if the output needs voxels that the source lacks.
  void require_whole() const { source_->require(input_box(Box::of(info().shape))); }
  Held held() const;

  /// The scratch memory that `compute` needs for a box of this shape, when it has no target.
  Index scratch_bytes(const Shape& output) const;
  /// What it needs of the worker's scratch when it runs on a GPU, for steps that have no kernel
  /// there.
  Index host_scratch_bytes(const Shape& output) const;

  /// Computes the output in `box` from source voxels that cover its input. It is written to
  /// `target` if there is one. Otherwise the result is a part of `input`, or lives in `frame`.
  /// Over boxes that tile the output, the worker's counters get each voxel once, though halos
  /// overlap.
  View compute(const View& input, const Box& box, const std::optional<View>& target,
               const Device& device, Scratch::Frame& frame, Worker* worker = nullptr) const;

 private:
  struct Call;
  /// `owned` is the corner of `box` that no later box of the output needs.
  View compute_first(std::size_t count, const Box& box, const Box& owned,
                     const std::optional<View>& target, const Call& call) const;

  SourcePtr source_;
  Info source_info_;
  std::vector<StepPtr> steps_;
};

}  // namespace voxmill

#pragma once

#include "base/file.h"
#include "volume/sink.h"

namespace voxmill {

/// A decoded copy of a box of a source, in memory or in a file. It is stored in bands of a few
/// rows, each of which holds all planes, so that one row of every plane is quick to read.
class RowCopy : public std::enable_shared_from_this<RowCopy> {
 public:
  /// The box spans one time point and one channel. Nothing is allocated yet.
  RowCopy(SourcePtr original, const Box& box, Index band_rows)
      : original_(std::move(original)),
        dtype_(original_->layout().dtype),
        box_(box),
        band_rows_(band_rows) {}

  Index byte_count() const { return box_.size() * item_size(dtype_); }

  /// One of these two must be called before the sink is written or the source is read.
  void keep_in_memory() { memory_ = Buffer(byte_count()); }
  void keep_in(File file) { file_ = std::move(file); }
  /// Gives up the memory or the file.
  void release();

  /// Takes the voxels of the box, whose first has the coordinates 0. A plan with it counts
  /// `shared_bytes`.
  SinkPtr sink(Index shared_bytes);
  /// Stands in for the original, within the box.
  SourcePtr source();

 private:
  class CopySink;
  class CopySource;

  /// Calls `action(part, first_byte, band_shape)` for the part of `voxels` in each band. The
  /// coordinates of `voxels` start at the box, and those of a part at its band.
  template <class Action>
  void for_each_band(const View& voxels, const Action& action) const;
  void write(const View& voxels, Worker& worker) const;
  void read(const View& out, Worker& worker) const;

  SourcePtr original_;
  DType dtype_;
  Box box_;
  Index band_rows_;
  Buffer memory_;
  std::optional<File> file_;
};

}  // namespace voxmill

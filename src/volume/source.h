#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/worker.h"

namespace voxmill {

/// The memory that one thread needs for some work.
struct Needs {
  Index scratch = 0;  ///< What it takes from its Scratch.
  Index heap = 0;     ///< What libraries allocate for it, and keep.
};

/// One thread's way into a source: its own handles and indexes, so that it needs no lock.
class Reader {
 public:
  Reader() = default;
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  virtual ~Reader() = default;

  /// Fills `out`, whose strides may be any. Its box lies in one grain, unless the source is raw.
  virtual void read(const View& out, Worker& worker) = 0;
};

/// Voxels that cannot be read, such as those of a file that is missing.
struct Gap {
  Box box;
  std::string cause;  ///< A whole error message, but for the file's name.
};

class ChunkFiles;

/// A box of an array that is stored as many files, in that array's own coordinates.
struct StoredBox {
  const ChunkFiles* files = nullptr;  ///< Null for a source that is stored in another way.
  Box box;
};

/// A source says where voxels come from. It is immutable and thread-safe.
class Source {
 public:
  struct Layout {
    Shape shape = ones;
    DType dtype = DType::uint8;
    /// The smallest box that decodes alone. A raw source gives the least that is worth a read.
    Shape grain = ones;
    bool raw = false;  ///< Any part can be read for the cost of its own bytes.
    Needs needs;
    Index shared_bytes = 0;  ///< What it allocates once, whatever the number of readers.
    /// Set if the voxels are in memory already, in a form that kernels can use.
    std::optional<View> memory;
    std::vector<Gap> gaps;
    bool is_distant = false;  ///< Whether reads wait for a network, so that many should overlap.
    /// If its voxels are computed by passes of their own, this is how many bytes those go through.
    /// A run reads such a source on the calling thread alone, a large tile at a time.
    Index computed_from_bytes = 0;
    bool makes_whole_planes = false;  ///< Whether computing a part of a plane costs as much as all.
    Held held;                        ///< What the steps hold that it is computed from.

    bool is_computed() const { return computed_from_bytes > 0; }
  };

  explicit Source(Layout layout) : layout_(std::move(layout)) {}
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  const Layout& layout() const { return layout_; }
  /// Throws if `box` touches a gap.
  void require(const Box& box) const;
  /// The reader must not outlive the source.
  virtual std::unique_ptr<Reader> open_reader() const = 0;
  /// Where the voxels of a box come from. A source that wraps another must pass this on.
  virtual StoredBox stored_box(const Box& /*box*/) const { return {}; }

 private:
  Layout layout_;
};

using SourcePtr = std::shared_ptr<const Source>;

/// `swapped` says whether the bytes are in the other order. The source keeps `owner` alive.
SourcePtr make_memory_source(const View& memory, bool swapped, std::shared_ptr<const void> owner);

/// An array whose voxels a function supplies.
struct VoxelCallback {
  Shape shape = ones;
  DType dtype = DType::uint8;
  /// Each call stays within one cell of this shape. Without it, a call may ask for any small box.
  std::optional<Shape> grain;
  Index memory = 0;  ///< The most bytes that one call allocates.
  bool is_thread_safe = false;
  std::function<void(const View&)> read;  ///< It fills the view, whose strides may be any.
};

SourcePtr make_callback_source(VoxelCallback callback);

/// Fills any box, a grain at a time.
void read_box(const Source& source, Reader& reader, const View& out, Worker& worker);

/// The planes along z that `frames` lists, which rise. Leading ones of -1 are never read.
SourcePtr select_frames(SourcePtr source, std::vector<Index> frames);

SourcePtr reversed_in_time(SourcePtr source);

/// The same voxels with their axes in another order.
SourcePtr permuted(SourcePtr source, const Order& order);

}  // namespace voxmill

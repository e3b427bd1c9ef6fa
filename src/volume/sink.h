#pragma once

#include "base/json/json.h"
#include "volume/source.h"

namespace voxmill {

/// Where the voxels of one level go. Making one touches no file, so it can be planned for.
class Sink {
 public:
  struct Layout {
    Shape chunk = ones;  ///< Every write is whole chunks, as far as the volume reaches.
    Shape file = ones;   ///< The part of the volume that one file holds; 0 for all of an axis.
    Needs needs;
    Index open_file_bytes = 0;  ///< Held from a file's first write to its last.
    Index shared_bytes = 0;     ///< What it allocates once, whatever the number of threads.
    /// Set if the voxels are to end up in this memory, which kernels can write to themselves.
    std::optional<View> memory;
    /// Whether it wants the voxels in the memory of the run's device, and not in the host's.
    bool on_device = false;
    bool is_distant = false;  ///< Whether writes wait for a network.
  };

  explicit Sink(const Layout& layout) : layout_(layout) {}
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  virtual ~Sink() = default;

  const Layout& layout() const { return layout_; }

  virtual void begin() {}
  /// Gets every voxel once, in any order, from many threads at once.
  virtual void write(const View& voxels, Worker& worker) = 0;
  /// This is called only if all went well.
  virtual void finish() {}

  /// Between jobs, this returns what the sink has learnt of the voxels so far, and forgets it.
  /// `recall` adds that again, perhaps in another process.
  virtual Json hand_over() { return {}; }
  virtual void recall(const Json& /*learnt*/) {}

 private:
  Layout layout_;
};

using SinkPtr = std::shared_ptr<Sink>;

/// A sink that takes `stored`'s voxels with their axes in another order.
SinkPtr permuted(SinkPtr stored, const Order& order);

/// A sink that gives the voxels to `watchers` and then to `main`. The watchers must take any box,
/// and it neither begins nor finishes them.
SinkPtr watched(SinkPtr main, std::vector<SinkPtr> watchers);

/// The part of `whole` from `corner` on. It neither begins nor finishes that.
SinkPtr part_of(SinkPtr whole, const Shape& corner);

SinkPtr make_memory_sink(const View& memory);

}  // namespace voxmill

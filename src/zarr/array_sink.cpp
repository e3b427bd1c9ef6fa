#include <map>
#include <mutex>

#include "base/error.h"
#include "zarr/array.h"

namespace voxmill::zarr {
namespace {

/// A shard that is being written. Chunks are appended as they come, so only its index is in memory.
struct OpenShard {
  std::mutex mutex;
  std::unique_ptr<Upload> upload;  ///< Null until a chunk holds something.
  std::vector<Extent> index;
  Index end = 0;
  Index chunks_left = 0;
};

class ArraySink final : public Sink {
 public:
  explicit ArraySink(Array array) : Sink(layout_of(array)), array_(std::move(array)) {}

  void begin() override { write_node(*array_.store, array_.key, array_.node); }

  void write(const View& voxels, Worker& worker) override {
    const Grid grid{array_.chunk};
    for_each_position(grid.cells(voxels.box), [&](const Shape& index) {
      Scratch::Frame frame(worker.scratch);
      const Box box = grid.box(index);
      const ConstBytes stored = encode(voxels.sub(intersect(box, voxels.box)), box, frame, worker);
      const Timer timer(worker.tally, Activity::write, std::ssize(stored));
      if (array_.sharding) {
        append(*array_.sharding, index, stored, worker.scratch);
      } else if (!stored.empty()) {
        array_.store->put(array_.file_key(index), stored);
      }
    });
  }

 private:
  static Layout layout_of(const Array& array) {
    Layout layout{array.chunk, array.file, array.codecs.needs(true)};
    layout.needs.scratch += Scratch::footprint(array.codecs.decoded_size());
    if (array.sharding) {
      layout.needs.scratch += array.sharding->index_codecs.needs(true).scratch;
      layout.open_file_bytes = array.sharding->index_bytes() + 2 * kibibyte;
    }
    return layout;
  }

  /// Nothing for a chunk that need not be stored.
  ConstBytes encode(const View& voxels, const Box& box, Scratch::Frame& frame,
                    Worker& worker) const {
    const Timer timer(worker.tally, Activity::encode, voxels.byte_count());
    // Under a null fill value an absent chunk is undefined.
    if (!array_.node.document["fill_value"].is_null() && is_filled(voxels, array_.fill)) return {};
    if (voxels.box == box && voxels.is_dense()) return array_.codecs.encode(voxels.bytes(), frame);
    const View chunk = frame.take(array_.dtype, box);
    if (voxels.box != box) fill(chunk, array_.fill);
    copy(voxels, chunk.sub(voxels.box));
    return array_.codecs.encode(chunk.bytes(), frame);
  }

  void append(const Sharding& sharding, const Shape& chunk, ConstBytes stored, Scratch& scratch) {
    const Grid shards{sharding.chunks_per_shard};
    const Shape position = shards.cells(Grid{}.box(chunk)).begin;
    OpenShard& shard = find_shard(sharding, position);
    std::unique_lock lock(shard.mutex);
    if (!stored.empty()) {
      if (!shard.upload) {
        shard.upload = array_.store->create(array_.file_key(position));
        shard.index.resize(product(sharding.chunks_per_shard));
      }
      const Index offset = std::exchange(shard.end, shard.end + std::ssize(stored));
      shard.index[shards.box(position).offset(chunk)] = {static_cast<std::uint64_t>(offset),
                                                         stored.size()};
      lock.unlock();
      shard.upload->write(offset, stored);
      lock.lock();
    }
    if (--shard.chunks_left > 0) return;
    lock.unlock();
    if (shard.upload) {
      Scratch::Frame frame(scratch);
      shard.upload->write(
          sharding.index_at_start ? 0 : shard.end,
          sharding.index_codecs.encode(std::as_bytes(std::span(shard.index)), frame));
      shard.upload->commit();
    }
    const std::scoped_lock all(mutex_);
    open_.erase(position);
  }

  OpenShard& find_shard(const Sharding& sharding, const Shape& position) {
    const std::scoped_lock lock(mutex_);
    const auto [place, added] = open_.try_emplace(position);
    OpenShard& shard = place->second;
    if (added) {
      const Box real = intersect(Grid{array_.file}.box(position), Box::of(array_.shape));
      shard.chunks_left = Grid{array_.chunk}.cells(real).size();
      shard.end = sharding.index_at_start ? sharding.index_bytes() : 0;
    }
    return shard;
  }

  Array array_;
  std::mutex mutex_;
  std::map<Shape, OpenShard> open_;
};

}  // namespace

SinkPtr make_sink(Array array) {
  return std::make_shared<ArraySink>(std::move(array));
}

}  // namespace voxmill::zarr

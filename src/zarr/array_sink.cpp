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
  ArraySink(Array array, const Box& region, StorePtr old,
            std::shared_ptr<const bool> has_leftovers = nullptr)
      : Sink(layout_of(array)),
        array_(std::move(array)),
        chunks_(Grid{array_.chunk}.cells(region)),
        old_(std::move(old)),
        has_leftovers_(std::move(has_leftovers)) {}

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
      } else {
        leave_out(index);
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
    layout.is_distant = array.store->is_distant();
    const Index buffered =
        std::min(array.store->upload_bytes(), Grid{array.chunk}.cells(Box::of(array.file)).size() *
                                                  array.codecs.encoded_bound());
    if (array.sharding) layout.open_file_bytes += buffered;
    // Each thread may be sending a part.
    if (layout.is_distant)
      layout.needs.heap += 256 * kibibyte + (array.sharding ? buffered / 2 : buffered);
    return layout;
  }

  void leave_out(const Shape& file) const {
    if (!has_leftovers_ || !*has_leftovers_) return;
    const std::string key = array_.file_key(file);
    if (array_.store->has(key)) array_.store->remove(key);
  }

  /// Returns no bytes for a chunk that need not be stored.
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
      const Index offset = make_room(sharding, position, shard, chunk, std::ssize(stored));
      lock.unlock();
      shard.upload->write(offset, stored);
      lock.lock();
    }
    if (--shard.chunks_left > 0) return;
    lock.unlock();
    if (old_) keep_others(sharding, position, shard, scratch);
    if (shard.upload) {
      Scratch::Frame frame(scratch);
      shard.upload->write(
          sharding.index_at_start ? 0 : shard.end,
          sharding.index_codecs.encode(std::as_bytes(std::span(shard.index)), frame));
      shard.upload->commit();
    } else {
      leave_out(position);
    }
    const std::scoped_lock all(mutex_);
    open_.erase(position);
  }

  /// Enters a chunk in the shard's index, and returns its offset in the shard.
  Index make_room(const Sharding& sharding, const Shape& position, OpenShard& shard,
                  const Shape& chunk, Index size) const {
    if (!shard.upload) {
      shard.upload = array_.store->create(array_.file_key(position));
      shard.index.resize(product(sharding.chunks_per_shard));
    }
    shard.index[Grid{sharding.chunks_per_shard}.box(position).offset(chunk)] = {
        static_cast<std::uint64_t>(shard.end), static_cast<std::uint64_t>(size)};
    return std::exchange(shard.end, shard.end + size);
  }

  /// Copies the old shard's chunks outside the region, as they are stored.
  void keep_others(const Sharding& sharding, const Shape& position, OpenShard& shard,
                   Scratch& scratch) const {
    const std::string key = array_.file_key(position);
    const Box all = Grid{sharding.chunks_per_shard}.box(position);
    const auto blob = intersect(all, chunks_) == all ? nullptr : old_->open(key);
    if (!blob) return;
    const auto index = naming(old_->name(key), [&] { return sharding.read_index(*blob, scratch); });
    for_each_position(all, [&](const Shape& chunk) {
      const Extent extent = index[all.offset(chunk)];
      if (extent.is_absent() || !intersect(Grid{}.box(chunk), chunks_).empty()) return;
      Scratch::Frame frame(scratch);
      const Bytes stored = frame.take(static_cast<Index>(extent.size));
      blob->read(static_cast<Index>(extent.offset), stored);
      const Index offset = make_room(sharding, position, shard, chunk, std::ssize(stored));
      shard.upload->write(offset, stored);
    });
  }

  OpenShard& find_shard(const Sharding& sharding, const Shape& position) {
    const std::scoped_lock lock(mutex_);
    const auto [place, added] = open_.try_emplace(position);
    OpenShard& shard = place->second;
    if (added) {
      shard.chunks_left = intersect(Grid{sharding.chunks_per_shard}.box(position), chunks_).size();
      shard.end = sharding.index_at_start ? sharding.index_bytes() : 0;
    }
    return shard;
  }

  Array array_;
  Box chunks_;  ///< The chunks that are written.
  StorePtr old_;
  std::shared_ptr<const bool> has_leftovers_;
  std::mutex mutex_;
  std::map<Shape, OpenShard> open_;
};

}  // namespace

SinkPtr make_sink(Array array) {
  return make_sink(std::move(array), nullptr);
}

SinkPtr make_sink(Array array, std::shared_ptr<const bool> has_leftovers) {
  const Box all = Box::of(array.shape);
  return std::make_shared<ArraySink>(std::move(array), all, nullptr, std::move(has_leftovers));
}

SinkPtr make_sink(Array array, const Box& region, StorePtr old) {
  return std::make_shared<ArraySink>(std::move(array), region, std::move(old));
}

}  // namespace voxmill::zarr

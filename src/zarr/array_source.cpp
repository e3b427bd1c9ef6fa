#include <list>

#include "base/error.h"
#include "zarr/array.h"

namespace voxmill::zarr {
namespace {

/// A tile may lie across a few shards, and their indexes are too costly to read for each chunk.
constexpr Index kept_shards = 4;

class ArrayReader final : public Reader {
 public:
  explicit ArrayReader(const Array& array) : array_(array) {}

  void read(const View& out, Worker& worker) override {
    ++worker.tally.decodes;
    const Shape file = Grid{array_.file}.cells(out.box).begin;
    try {
      if (!(array_.sharding ? read_inner(*array_.sharding, file, out, worker)
                            : read_whole(file, out, worker))) {
        const Timer timer(worker.tally, Activity::decode, out.byte_count());
        fill(out, array_.fill);
      }
    } catch (const Error& error) {
      rethrow_naming(array_.store->name(array_.file_key(file)), error);
    }
  }

 private:
  struct Shard {
    Shape position{};
    std::unique_ptr<Blob> blob;  ///< Null if the shard is absent.
    std::vector<Extent> index;
  };

  // Both return false for an absent chunk.

  bool read_whole(const Shape& file, const View& out, Worker& worker) const {
    std::unique_ptr<Blob> blob;
    {
      const Timer timer(worker.tally, Activity::read, 0);
      blob = array_.store->open(array_.file_key(file));
    }
    if (blob) decode(*blob, 0, blob->size(), out, worker);
    return blob != nullptr;
  }

  bool read_inner(const Sharding& sharding, const Shape& file, const View& out, Worker& worker) {
    const Shard& shard = open_shard(sharding, file, worker);
    if (!shard.blob) return false;
    const Box chunks = Grid{sharding.chunks_per_shard}.box(file);
    const Extent extent = shard.index[chunks.offset(Grid{array_.chunk}.cells(out.box).begin)];
    if (extent.is_absent()) return false;
    decode(*shard.blob, static_cast<Index>(extent.offset), static_cast<Index>(extent.size), out,
           worker);
    return true;
  }

  const Shard& open_shard(const Sharding& sharding, const Shape& file, Worker& worker) {
    const auto found = std::ranges::find(shards_, file, &Shard::position);
    if (found != shards_.end()) {
      shards_.splice(shards_.begin(), shards_, found);
      return shards_.front();
    }
    if (std::ssize(shards_) == kept_shards) shards_.pop_back();
    const Timer timer(worker.tally, Activity::read, 0);
    Shard shard{file, array_.store->open(array_.file_key(file)), {}};
    if (shard.blob) shard.index = sharding.read_index(*shard.blob, worker.scratch);
    return shards_.emplace_front(std::move(shard));
  }

  void decode(const Blob& blob, Index offset, Index size, const View& out, Worker& worker) const {
    const CodecChain& codecs = array_.codecs;
    if (codecs.empty() ? size != codecs.decoded_size()
                       : size > 2 * codecs.encoded_bound() + mebibyte) {
      fail(ErrorKind::corrupt,
           "the chunk is truncated or corrupt: {} bytes cannot be its {} of voxels.", size,
           codecs.decoded_size());
    }
    const Grid grid{array_.chunk};
    const Box box = grid.box(grid.cells(out.box).begin);
    Scratch::Frame frame(worker.scratch);
    const bool direct = out.box == box && out.is_dense();
    const View chunk = direct ? out : frame.take(array_.dtype, box);
    const Bytes stored = codecs.empty() ? chunk.bytes() : frame.take(size);
    {
      const Timer timer(worker.tally, Activity::read, size);
      blob.read(offset, stored);
    }
    const Timer timer(worker.tally, Activity::decode, chunk.byte_count());
    if (!codecs.empty()) codecs.decode(stored, chunk.bytes(), worker.scratch);
    if (!direct) copy(chunk.sub(out.box), out);
  }

  const Array& array_;
  std::list<Shard> shards_;  ///< The last used comes first.
};

class ArraySource final : public Source {
 public:
  explicit ArraySource(Array array) : Source(layout_of(array)), array_(std::move(array)) {}

  std::unique_ptr<Reader> open_reader() const override {
    return std::make_unique<ArrayReader>(array_);
  }

 private:
  static Layout layout_of(const Array& array) {
    Needs needs = array.codecs.needs(false);
    needs.scratch += Scratch::footprint(array.codecs.decoded_size());
    if (const auto& sharding = array.sharding) {
      needs.scratch = std::max(needs.scratch, Scratch::footprint(sharding->index_bytes()) +
                                                  sharding->index_codecs.needs(false).scratch);
      needs.heap += kept_shards * (sharding->index_bytes() + array.store->blob_bytes());
    }
    if (!array.sharding) needs.heap += array.store->blob_bytes() / 4;
    return {.shape = array.shape, .dtype = array.dtype, .grain = array.chunk, .needs = needs};
  }

  Array array_;
};

}  // namespace

SourcePtr make_source(Array array) {
  return std::make_shared<ArraySource>(std::move(array));
}

}  // namespace voxmill::zarr

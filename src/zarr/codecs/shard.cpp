#include "zarr/codecs/shard.h"

#include "base/error.h"

namespace voxmill::zarr {
namespace {

/// The index of a shard with this many chunks takes 256 MiB.
constexpr Index most_inner_chunks = Index{1} << 24;
/// The limit on how deep shards may nest.
constexpr int most_nesting = 8;

void check_nesting(const Json& config, int depth) {
  if (depth > most_nesting)
    fail(ErrorKind::unsupported, "shards are nested more than {} deep.", most_nesting);
  for (const Json& codec : config["codecs"].items()) {
    if (codec_name(codec) == "sharding_indexed") check_nesting(codec["configuration"], depth + 1);
  }
}

class ShardCodec final : public Codec {
 public:
  ShardCodec(Sharding sharding, const ChunkSpec& shard)
      : sharding_(std::move(sharding)),
        shard_(shard),
        chunks_(Box::of(sharding_.chunks_per_shard)) {}

  Index encoded_bound(Index /*size*/) const override {
    check_size({1, 1, 1, chunks_.size(), sharding_.codecs.encoded_bound()}, 1);
    return chunks_.size() * sharding_.codecs.encoded_bound() + sharding_.index_bytes();
  }

  Index working_bytes(Index /*size*/, bool encoding) const override {
    return scratch_bytes(encoding) + sharding_.codecs.needs(encoding).heap;
  }

  bool lossy() const override { return sharding_.codecs.lossy(); }

  Index encode(ConstBytes in, Bytes out) const override {
    if (std::ssize(in) != shard_.byte_count())
      fail(ErrorKind::corrupt, "the codecs before a shard do not give it {} bytes.",
           shard_.byte_count());
    const Buffer memory(scratch_bytes(true));
    Scratch scratch(memory.bytes());
    Scratch::Frame frame(scratch);
    const auto index = frame.take_array<Extent>(chunks_.size());
    const View shard = whole(const_cast<std::byte*>(in.data()));
    Index end = sharding_.index_at_start ? sharding_.index_bytes() : 0;
    for (Index i = 0; i < chunks_.size(); ++i) {
      Scratch::Frame inner(scratch);
      const View chunk = inner.take(shard_.dtype, box_of(i));
      copy(shard.sub(chunk.box), chunk);
      const ConstBytes stored = sharding_.codecs.encode(chunk.bytes(), inner);
      index[i] = {static_cast<std::uint64_t>(end), stored.size()};
      std::ranges::copy(stored, out.begin() + end);
      end += std::ssize(stored);
    }
    const ConstBytes stored = sharding_.index_codecs.encode(std::as_bytes(index), frame);
    std::ranges::copy(stored, out.begin() + (sharding_.index_at_start ? 0 : end));
    return sharding_.index_at_start ? end : end + std::ssize(stored);
  }

  Index decode(ConstBytes in, Bytes out) const override {
    require_room("sharded", shard_.byte_count(), out);
    const Buffer memory(scratch_bytes(false));
    Scratch scratch(memory.bytes());
    Scratch::Frame frame(scratch);
    const auto index = frame.take_array<Extent>(chunks_.size());
    const Index start = sharding_.index_offset(std::ssize(in));
    sharding_.decode_index(in.subspan(start, sharding_.index_bytes()), std::ssize(in), index,
                           scratch);
    const View shard = whole(out.data());
    for (Index i = 0; i < chunks_.size(); ++i) {
      if (index[i].is_absent()) {
        fill(shard.sub(box_of(i)), shard_.fill);
        continue;
      }
      Scratch::Frame inner(scratch);
      const View chunk = inner.take(shard_.dtype, box_of(i));
      sharding_.codecs.decode(in.subspan(index[i].offset, index[i].size), chunk.bytes(), scratch);
      copy(chunk, shard.sub(chunk.box));
    }
    return shard_.byte_count();
  }

 private:
  View whole(std::byte* data) const {
    return View::dense(data, shard_.dtype, Box::of(shard_.shape));
  }
  Box box_of(Index i) const { return Grid{sharding_.chunk}.box(chunks_.position(i)); }

  Index scratch_bytes(bool encoding) const {
    return Scratch::footprint(sharding_.index_codecs.decoded_size()) +
           Scratch::footprint(sharding_.codecs.decoded_size()) +
           sharding_.codecs.needs(encoding).scratch +
           sharding_.index_codecs.needs(encoding).scratch;
  }

  Sharding sharding_;
  ChunkSpec shard_;
  Box chunks_;
};

}  // namespace

Index Sharding::index_offset(Index shard_bytes) const {
  if (shard_bytes < index_bytes()) {
    fail(ErrorKind::corrupt,
         "the shard is truncated: it has {} bytes and its index alone needs {}.", shard_bytes,
         index_bytes());
  }
  return index_at_start ? 0 : shard_bytes - index_bytes();
}

void Sharding::decode_index(ConstBytes stored, Index shard_bytes, std::span<Extent> index,
                            Scratch& scratch) const {
  try {
    index_codecs.decode(stored, std::as_writable_bytes(index), scratch);
  } catch (const Error&) {
    fail(ErrorKind::corrupt, "the shard is truncated or corrupt: its index fails its checksum.");
  }
  const auto limit = static_cast<std::uint64_t>(shard_bytes);
  for (const Extent& extent : index) {
    if (!extent.is_absent() && (extent.offset > limit || extent.size > limit - extent.offset)) {
      fail(ErrorKind::corrupt, "the shard is truncated or corrupt: its index points past its end.");
    }
  }
}

std::vector<Extent> Sharding::read_index(const Blob& shard, Scratch& scratch) const {
  const Index offset = index_offset(shard.size());
  Scratch::Frame frame(scratch);
  const Bytes stored = frame.take(index_bytes());
  shard.read(offset, stored);
  std::vector<Extent> index(product(chunks_per_shard));
  decode_index(stored, shard.size(), index, scratch);
  return index;
}

Sharding parse_sharding(const Json& config, const ChunkSpec& shard) {
  check_nesting(config, 1);
  ChunkSpec chunk = shard;
  chunk.shape = parse_lengths(config["chunk_shape"], shard.dimensions, 1, "the inner chunk shape");
  Sharding sharding{chunk.shape};
  for (int axis = 0; axis < rank; ++axis) {
    if (shard.shape[axis] % chunk.shape[axis] != 0) {
      fail(ErrorKind::corrupt, "a shard is not a whole number of inner chunks.");
    }
    sharding.chunks_per_shard[axis] = shard.shape[axis] / chunk.shape[axis];
  }
  if (const Index count = product(sharding.chunks_per_shard); count > most_inner_chunks) {
    fail(ErrorKind::unsupported,
         "a shard has {} chunks, and at most {} are read. Use smaller shards or larger chunks.",
         count, most_inner_chunks);
  }
  sharding.codecs = parse_v3_codecs(config["codecs"], chunk);
  for (const Json& codec : config["index_codecs"].items()) {
    const std::string name = codec_name(codec);
    if (name != "bytes" && name != "endian" && name != "crc32c") {
      fail(ErrorKind::unsupported, "the codec '{}' is not read in a shard's index.", name);
    }
  }
  const Shape entries{1, 1, 1, product(sharding.chunks_per_shard), 2};
  sharding.index_codecs = parse_v3_codecs(config["index_codecs"], {2, entries, DType::uint64});
  const std::string location = config["index_location"].string_or("end");
  if (location != "start" && location != "end") {
    fail(ErrorKind::corrupt, "the index location '{}' is not start or end.", location);
  }
  sharding.index_at_start = location == "start";
  return sharding;
}

CodecPtr make_shard_codec(Sharding sharding, const ChunkSpec& shard) {
  return std::make_shared<ShardCodec>(std::move(sharding), shard);
}

}  // namespace voxmill::zarr

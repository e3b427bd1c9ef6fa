#pragma once

#include "store/store.h"
#include "zarr/codecs/codec_list.h"

namespace voxmill::zarr {

/// Where one inner chunk lies in its shard: an entry of the index, as it is stored.
struct Extent {
  static constexpr std::uint64_t absent = ~std::uint64_t{0};
  std::uint64_t offset = absent;
  std::uint64_t size = absent;

  bool is_absent() const { return offset == absent && size == absent; }
};

/// The configuration of the codec sharding_indexed.
struct Sharding {
  Shape chunk = ones;
  Shape chunks_per_shard = ones;
  CodecChain codecs;
  CodecChain index_codecs;
  bool index_at_start = false;

  Index index_bytes() const { return index_codecs.encoded_bound(); }
  /// Where the index starts. Throws if a shard of this size cannot hold one.
  Index index_offset(Index shard_bytes) const;
  /// Throws unless every entry lies within a shard of this size.
  void decode_index(ConstBytes stored, Index shard_bytes, std::span<Extent> index,
                    Scratch& scratch) const;
  std::vector<Extent> read_index(const Blob& shard, Scratch& scratch) const;
};

Sharding parse_sharding(const Json& config, const ChunkSpec& shard);

/// Makes a codec that handles a whole shard in memory. It serves shards within shards, or among
/// other codecs. Plain shards are read and written a chunk at a time instead.
CodecPtr make_shard_codec(Sharding sharding, const ChunkSpec& shard);

}  // namespace voxmill::zarr

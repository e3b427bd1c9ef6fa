#pragma once

#include "volume/sink.h"
#include "zarr/codecs/shard.h"
#include "zarr/node.h"

namespace voxmill::zarr {

/// An array's metadata, checked and ready for use. Its dimensions are the last of the five.
struct Array {
  StorePtr store;
  std::string key;
  Node node;

  int dimensions = 0;
  Shape shape = ones;
  Shape file = ones;   ///< What one object holds: a shard, or without them a chunk.
  Shape chunk = ones;  ///< What is coded alone.
  DType dtype = DType::uint8;
  Voxel fill{};
  CodecChain codecs;  ///< Of a chunk.
  std::optional<Sharding> sharding;
  std::vector<std::string> dimension_names;  ///< Empty ones where there are none.

  std::string key_prefix;  ///< "c" or nothing.
  char separator = '/';

  /// The key of the object at a position in the grid of files.
  std::string file_key(const Shape& index) const;
  /// The array's own dimensions of five values.
  std::vector<Index> own(const Shape& values) const {
    return {values.end() - dimensions, values.end()};
  }
  /// For people: its codecs, chunks and shards.
  std::string describe_storage() const;
};

/// Errors name the array.
Array parse_array(StorePtr store, std::string key, Node node);
/// Throws if there is no array at `key`.
Array open_array(const StorePtr& store, const std::string& key);

SourcePtr make_source(Array array);
/// Writes the array's metadata too. Chunks that hold nothing but the fill value are left out.
SinkPtr make_sink(Array array);
/// `has_leftovers` may be set later, while nothing is written. From then on the sink also removes
/// what an earlier run has stored of the chunks that it leaves out.
SinkPtr make_sink(Array array, std::shared_ptr<const bool> has_leftovers);
/// For the chunks that `region` touches. Their shards get the other chunks from the same array in
/// the store `old`.
SinkPtr make_sink(Array array, const Box& region, StorePtr old);

}  // namespace voxmill::zarr

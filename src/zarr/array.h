#pragma once

#include "volume/sink.h"
#include "zarr/codecs/shard.h"
#include "zarr/node.h"

namespace voxmill::zarr {

/// An array's metadata, checked and ready for use. Its dimensions are the last ones of a Shape's
/// five.
struct Array {
  StorePtr store;
  std::string key;
  Node node;

  int dimensions = 0;
  Shape shape = ones;
  /// The shape that one file holds: a shard, or a chunk if there are no shards.
  Shape file = ones;
  Shape chunk = ones;  ///< The shape of the pieces that are encoded one by one.
  DType dtype = DType::uint8;
  Voxel fill{};
  CodecChain codecs;  ///< The codecs of a chunk.
  std::optional<Sharding> sharding;
  std::vector<std::string> dimension_names;  ///< A dimension that has no name has an empty one.

  std::string key_prefix;  ///< The start of the chunks' keys: "c", or nothing.
  char separator = '/';

  /// The key of the object at a position in the grid of files.
  std::string file_key(const Shape& index) const;
  /// Picks, from five values, those of the array's own dimensions.
  std::vector<Index> own(const Shape& values) const {
    return {values.end() - dimensions, values.end()};
  }
  /// Describes its codecs, chunks and shards, as the plan shows them.
  std::string describe_storage() const;
};

/// Checks the metadata of the array at `key`. Errors name the array.
Array parse_array(StorePtr store, std::string key, Node node);
/// Throws if there is no array at `key`.
Array open_array(const StorePtr& store, const std::string& key);

SourcePtr make_source(Array array);
/// The sink writes the array's metadata too. It leaves out chunks that hold nothing but the fill
/// value.
SinkPtr make_sink(Array array);
/// `has_leftovers` may be set later, while nothing is written. From then on the sink also removes
/// what an earlier run has stored of the chunks that it leaves out.
SinkPtr make_sink(Array array, std::shared_ptr<const bool> has_leftovers);
/// Makes a sink for the chunks that `region` touches. The other chunks of their shards are copied
/// from the same array in the store `old`.
SinkPtr make_sink(Array array, const Box& region, StorePtr old);

}  // namespace voxmill::zarr

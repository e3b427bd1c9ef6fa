#pragma once

#include "zarr/array.h"

namespace voxmill::zarr {

/// A compressor as users name it: "blosc-zstd:3:bitshuffle", "zstd", "none".
struct Compression {
  std::string name = "blosc-zstd";
  int level = 1;
  std::string shuffle = "shuffle";  ///< For Blosc: "noshuffle", "shuffle" or "bitshuffle".

  /// Parses such a name. An empty text gives the default.
  static Compression parse(std::string_view text);
  /// Returns the name with its level, and with its shuffle unless that is the default.
  std::string text() const;
};

struct ArrayOptions {
  int format = 3;
  DType dtype = DType::uint8;
  std::vector<Index> shape;
  std::vector<Index> chunk;
  std::vector<Index> shard;  ///< Empty for no shards.
  Compression compression;
  char separator = '/';
  std::vector<std::string> dimension_names;
  double fill = 0;
};

/// Makes the object by which version 3 states a codec, a grid or a data type.
Json named(std::string_view name, Json::Object configuration);

// Both clip chunks to the array, and shards to the chunks that it has.

Node make_array_node(ArrayOptions options);
/// The metadata of an array that is stored as `model` is, but has another shape.
Node make_array_node(const Array& model, const Shape& shape);

}  // namespace voxmill::zarr

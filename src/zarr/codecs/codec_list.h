#pragma once

#include "zarr/codecs/codec_chain.h"
#include "zarr/codecs/data_type.h"

// From the codecs that metadata names to a CodecChain. All is checked here, once, at open.

namespace voxmill::zarr {

/// What codecs are given. An array's dimensions are the last `dimensions` of the five.
struct ChunkSpec {
  int dimensions = 0;
  Shape shape = ones;
  DType dtype = DType::uint8;
  Voxel fill{};

  Index byte_count() const { return product(shape) * item_size(dtype); }
};

/// A list of `dimensions` lengths, each at least `least`, as a Shape.
Shape parse_lengths(const Json& list, int dimensions, Index least, std::string_view what);

/// The name of a version 3 codec, without the prefixes that extensions have.
std::string codec_name(const Json& codec);

CodecChain parse_v3_codecs(const Json& codecs, ChunkSpec chunk);
/// From the order, dtype, filters and compressor of a .zarray.
CodecChain parse_v2_codecs(const Json& document, const ChunkSpec& chunk);

}  // namespace voxmill::zarr

#pragma once

#include "zarr/codecs/codec_chain.h"
#include "zarr/codecs/data_type.h"

// These functions make a CodecChain of the codecs that metadata names. They check it all once, when
// the array is opened.

namespace voxmill::zarr {

/// The chunk that codecs are given. An array's dimensions are the last `dimensions` of a Shape's
/// five.
struct ChunkSpec {
  int dimensions = 0;
  Shape shape = ones;
  DType dtype = DType::uint8;
  Voxel fill{};

  Index byte_count() const { return product(shape) * item_size(dtype); }
};

/// Parses a list of `dimensions` lengths, each of which must be at least `least`.
Shape parse_lengths(const Json& list, int dimensions, Index least, std::string_view what);

/// The name of a version 3 codec, without the prefixes that extensions have.
std::string codec_name(const Json& codec);

CodecChain parse_v3_codecs(const Json& codecs, ChunkSpec chunk);
/// Makes the chain from the order, dtype, filters and compressor of a .zarray.
CodecChain parse_v2_codecs(const Json& document, const ChunkSpec& chunk);

}  // namespace voxmill::zarr

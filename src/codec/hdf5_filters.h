#pragma once

#include "codec/codec.h"

// HDF5's registered filters put their own framing round a compressor. These codecs only decode.

namespace voxmill {

enum class BitshuffleCompressor : std::uint8_t { none, lz4, zstd };

/// Bitshuffle is HDF5's filter 32008. `block` is in elements, and 0 for the filter's default.
CodecPtr make_bitshuffle(Index element_size, Index block, BitshuffleCompressor compressor);
/// LZ4 is HDF5's filter 32004.
CodecPtr make_lz4_blocks();
/// LZF is HDF5's filter 32000.
CodecPtr make_lzf();

}  // namespace voxmill

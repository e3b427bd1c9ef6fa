#pragma once

#include "codec/codec.h"

// The framings that HDF5's registered filters put round their compressors. They only decode.

namespace voxmill {

enum class BitshuffleCompressor : std::uint8_t { none, lz4, zstd };

/// Filter 32008. `block` is in elements, and 0 for the filter's default.
CodecPtr make_bitshuffle(Index element_size, Index block, BitshuffleCompressor compressor);
/// Filter 32004.
CodecPtr make_lz4_blocks();
/// Filter 32000.
CodecPtr make_lzf();

}  // namespace voxmill

#pragma once

#include <string>

#include "codec/codec.h"

namespace voxmill {

enum class BloscShuffle : std::uint8_t { none, bytes, bits };

struct BloscOptions {
  std::string compressor = "zstd";
  int level = 1;
  BloscShuffle shuffle = BloscShuffle::bytes;
  Index type_size = 1;
  Index block_size = 0;  ///< With 0, Blosc chooses the size.
};

/// The most bytes that deflate packs into one: it codes at most 258 in two bits.
inline constexpr Index most_inflation = 1032;

/// Throws for a stream that goes on after it has filled `out`.
[[noreturn]] void fail_overfull(std::string_view codec, Bytes out);

CodecPtr make_blosc(const BloscOptions& options);
CodecPtr make_zstd(int level, bool checksum);
CodecPtr make_gzip(int level);
CodecPtr make_zlib(int level);
CodecPtr make_bzip2(int level);
/// An LZ4 block after its decoded size in four bytes, as numcodecs writes it.
CodecPtr make_lz4(int acceleration);

}  // namespace voxmill

// This file wraps libdeflate: gzip, zlib, and their two checksums.

#include <libdeflate.h>

#include <new>

#include "base/error.h"
#include "codec/checksum.h"
#include "codec/compressors.h"

namespace voxmill {
namespace {

libdeflate_compressor* thread_compressor(int level) {
  thread_local std::unique_ptr<libdeflate_compressor, void (*)(libdeflate_compressor*)> compressor(
      nullptr, libdeflate_free_compressor);
  thread_local int its_level = -1;
  if (!compressor || its_level != level) compressor.reset(libdeflate_alloc_compressor(level));
  if (!compressor) throw std::bad_alloc();
  its_level = level;
  return compressor.get();
}

libdeflate_decompressor* thread_decompressor() {
  thread_local const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)>
      decompressor(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!decompressor) throw std::bad_alloc();
  return decompressor.get();
}

class Deflate final : public Codec {
 public:
  Deflate(bool gzip, int level) : gzip_(gzip), level_(level < 0 ? 6 : std::min(level, 9)) {}

  Index encoded_bound(Index size) const override { return size + size / 512 + 128; }

  Index working_bytes(Index /*size*/, bool encoding) const override {
    return encoding ? mebibyte : 64 * kibibyte;
  }

  Index encode(ConstBytes in, Bytes out) const override {
    const auto compress = gzip_ ? libdeflate_gzip_compress : libdeflate_zlib_compress;
    const std::size_t size =
        compress(thread_compressor(level_), in.data(), in.size(), out.data(), out.size());
    if (size == 0) fail(ErrorKind::io, "deflate could not compress a chunk.");
    return static_cast<Index>(size);
  }

  Index decode(ConstBytes in, Bytes out) const override {
    // Writers mix the two wrappers up, and the first byte tells them apart.
    const bool gzip = in.empty() ? gzip_ : in[0] == std::byte{0x1F};
    const auto decompress = gzip ? libdeflate_gzip_decompress_ex : libdeflate_zlib_decompress_ex;
    const std::string_view name = gzip_ ? "gzip" : "zlib";
    std::size_t total = 0;
    while (true) {
      std::size_t used = 0;
      std::size_t size = 0;
      const libdeflate_result result =
          decompress(thread_decompressor(), in.data(), in.size(), out.data() + total,
                     out.size() - total, &used, &size);
      if (result == LIBDEFLATE_INSUFFICIENT_SPACE) fail_overfull(name, out);
      if (result != LIBDEFLATE_SUCCESS) fail_decoding(name, "it does not decompress to one chunk");
      total += size;
      in = in.subspan(used);
      const bool another_member = gzip && !in.empty() && in[0] == std::byte{0x1F};
      if (!another_member) return static_cast<Index>(total);
    }
  }

 private:
  bool gzip_;
  int level_;
};

}  // namespace

CodecPtr make_gzip(int level) {
  return std::make_shared<Deflate>(true, level);
}

CodecPtr make_zlib(int level) {
  return std::make_shared<Deflate>(false, level);
}

std::uint32_t checksum_crc32(ConstBytes data) {
  return continue_crc32(0, data);
}

std::uint32_t continue_crc32(std::uint32_t crc, ConstBytes data) {
  // For a null pointer libdeflate would return the checksum's initial value.
  return data.empty() ? crc : libdeflate_crc32(crc, data.data(), data.size());
}

std::uint32_t checksum_adler32(ConstBytes data) {
  return libdeflate_adler32(1, data.data(), data.size());
}

}  // namespace voxmill

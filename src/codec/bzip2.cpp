#include <bzlib.h>

#include "base/error.h"
#include "codec/compressors.h"

namespace voxmill {
namespace {

/// The library takes its input as mutable text, and does not write to it.
char* chars(ConstBytes bytes) {
  return const_cast<char*>(reinterpret_cast<const char*>(bytes.data()));
}

unsigned bzip2_length(ConstBytes bytes) {
  if (!std::in_range<unsigned>(bytes.size())) {
    fail(ErrorKind::unsupported, "bz2 chunks of 4 GiB or more are not supported.");
  }
  return static_cast<unsigned>(bytes.size());
}

class Bzip2 final : public Codec {
 public:
  explicit Bzip2(int level) : level_(std::clamp(level, 1, 9)) {}

  Index encoded_bound(Index size) const override { return size + size / 100 + 600; }

  Index working_bytes(Index /*size*/, bool encoding) const override {
    return (encoding ? 8 : 4) * mebibyte;
  }

  Index encode(ConstBytes in, Bytes out) const override {
    unsigned size = bzip2_length(out);
    if (BZ2_bzBuffToBuffCompress(chars(out), &size, chars(in), bzip2_length(in), level_, 0, 0) !=
        BZ_OK) {
      fail(ErrorKind::io, "bz2 could not compress a chunk.");
    }
    return size;
  }

  Index decode(ConstBytes in, Bytes out) const override {
    unsigned size = bzip2_length(out);
    const int result =
        BZ2_bzBuffToBuffDecompress(chars(out), &size, chars(in), bzip2_length(in), 0, 0);
    if (result == BZ_OUTBUFF_FULL) fail_overfull("bz2", out);
    if (result != BZ_OK) fail_decoding("bz2", "it does not decompress to one chunk");
    return size;
  }

 private:
  int level_;
};

}  // namespace

CodecPtr make_bzip2(int level) {
  return std::make_shared<Bzip2>(level);
}

}  // namespace voxmill

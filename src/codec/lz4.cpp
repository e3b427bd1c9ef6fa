#include <lz4.h>

#include "base/bytes.h"
#include "base/error.h"
#include "codec/compressors.h"

namespace voxmill {
namespace {

constexpr Index header = 4;

int lz4_length(ConstBytes bytes) {
  if (bytes.size() > LZ4_MAX_INPUT_SIZE) {
    fail(ErrorKind::unsupported, "LZ4 cannot hold a chunk of {}.", format_bytes(std::ssize(bytes)));
  }
  return static_cast<int>(bytes.size());
}

class Lz4 final : public Codec {
 public:
  explicit Lz4(int acceleration) : acceleration_(acceleration) {}

  Index encoded_bound(Index size) const override { return header + size + size / 255 + 16; }

  Index encode(ConstBytes in, Bytes out) const override {
    store(out.data(), std::int32_t{lz4_length(in)});
    const Bytes block = out.subspan(header);
    const int size = LZ4_compress_fast(reinterpret_cast<const char*>(in.data()),
                                       reinterpret_cast<char*>(block.data()), lz4_length(in),
                                       lz4_length(block), acceleration_);
    if (size <= 0) fail(ErrorKind::io, "LZ4 could not compress a chunk.");
    return header + size;
  }

  Index decode(ConstBytes in, Bytes out) const override {
    if (std::ssize(in) < header) fail_decoding("LZ4", "it has no header");
    const auto size = load<std::int32_t>(in.data());
    require_room("LZ4", size, out);
    const ConstBytes block = in.subspan(header);
    if (LZ4_decompress_safe(reinterpret_cast<const char*>(block.data()),
                            reinterpret_cast<char*>(out.data()), lz4_length(block), size) != size) {
      fail_decoding("LZ4", "it does not decompress to its stated size");
    }
    return size;
  }

 private:
  int acceleration_;
};

}  // namespace

CodecPtr make_lz4(int acceleration) {
  return std::make_shared<Lz4>(acceleration);
}

}  // namespace voxmill

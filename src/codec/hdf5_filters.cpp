#include "codec/hdf5_filters.h"

#include <lz4.h>

#include <limits>

extern "C" {
#include <liblzf/lzf.h>
}

#include "base/bytes.h"
#include "base/error.h"
#include "codec/compressors.h"
#include "codec/unshuffle.h"

namespace voxmill {
namespace {

class Decoder : public Codec {
 public:
  Index encoded_bound(Index size) const override { return size + size / 8 + 64; }
  Index encode(ConstBytes /*in*/, Bytes /*out*/) const final {
    fail(ErrorKind::unsupported, "HDF5's filters are only read.");
  }
};

/// Takes big-endian lengths, and the bytes that they announce, from the front of a chunk.
class Framed {
 public:
  Framed(std::string_view codec, ConstBytes in) : codec_(codec), rest_(in) {}

  ConstBytes take(Index size) {
    if (size < 0 || size > std::ssize(rest_)) fail_decoding(codec_, "it ends too soon");
    return std::exchange(rest_, rest_.subspan(size)).first(size);
  }

  template <class T>
  Index number() {
    const T value = load<T>(take(sizeof(T)).data(), true);
    if (value < 0) fail_decoding(codec_, "a length is negative");
    return value;
  }

  ConstBytes block() { return take(number<std::int32_t>()); }

 private:
  std::string_view codec_;
  ConstBytes rest_;
};

void expand_lz4(ConstBytes in, Bytes out) {
  const auto size = static_cast<int>(out.size());
  if (LZ4_decompress_safe(reinterpret_cast<const char*>(in.data()),
                          reinterpret_cast<char*>(out.data()), static_cast<int>(in.size()),
                          size) != size) {
    fail_decoding("LZ4", "a block does not decompress to its stated size");
  }
}

class Bitshuffle final : public Decoder {
 public:
  Bitshuffle(Index element_size, Index block, BitshuffleCompressor compressor)
      : element_(element_size),
        block_(block > 0 ? block : std::max<Index>(8 * kibibyte / element_size / 8 * 8, 128)),
        compressor_(compressor) {}

  Index working_bytes(Index size, bool encoding) const override {
    return std::min(size, block_ * element_) + zstd_->working_bytes(size, encoding);
  }

  Index decode(ConstBytes in, Bytes out) const override {
    const bool compressed = compressor_ != BitshuffleCompressor::none;
    Framed framed("bitshuffle", in);
    const Index size = compressed ? framed.number<std::int64_t>() : std::ssize(in);
    const Index block = compressed ? framed.number<std::int32_t>() : block_ * element_;
    require_room("bitshuffle", size, out);
    const Index group = 8 * element_;
    if (block == 0 || block % group != 0)
      fail_decoding("bitshuffle", "its block size is no multiple of 8 elements");
    const Index shuffled = size / group * group;  // The last few elements are stored as they are.
    // The buffer is not initialised, so that a size that a block only declares costs no memory.
    const auto rows =
        std::make_unique_for_overwrite<std::byte[]>(compressed ? std::min(block, shuffled) : 0);
    for (Index at = 0; at < shuffled; at += block) {
      const Index length = std::min(block, shuffled - at);
      unshuffle_bits(
          compressed ? expand(framed.block(), Bytes(rows.get(), length)) : framed.take(length),
          out.subspan(at, length), element_);
    }
    std::ranges::copy(framed.take(size - shuffled), out.begin() + shuffled);
    return size;
  }

 private:
  ConstBytes expand(ConstBytes in, Bytes out) const {
    if (compressor_ == BitshuffleCompressor::lz4) {
      expand_lz4(in, out);
    } else if (zstd_->decode(in, out) != std::ssize(out)) {
      fail_decoding("zstd", "a block does not decompress to its stated size");
    }
    return out;
  }

  Index element_;
  Index block_;
  BitshuffleCompressor compressor_;
  CodecPtr zstd_ = make_zstd(1, false);
};

class Lz4Blocks final : public Decoder {
 public:
  Index decode(ConstBytes in, Bytes out) const override {
    Framed framed("LZ4", in);
    const Index size = framed.number<std::int64_t>();
    const Index block = framed.number<std::int32_t>();
    require_room("LZ4", size, out);
    if (block == 0) fail_decoding("LZ4", "its block size is 0");
    for (Index at = 0; at < size; at += block) {
      const Bytes part = out.subspan(at, std::min(block, size - at));
      const ConstBytes stored = framed.block();
      if (stored.size() == part.size()) {  // A block that did not shrink is stored as it is.
        std::ranges::copy(stored, part.begin());
      } else {
        expand_lz4(stored, part);
      }
    }
    return size;
  }
};

class Lzf final : public Decoder {
 public:
  Index decode(ConstBytes in, Bytes out) const override {
    const auto length = [](ConstBytes bytes) {
      return static_cast<unsigned>(std::min<std::size_t>(bytes.size(), ~0U));
    };
    const unsigned size =
        in.empty() ? 0 : lzf_decompress(in.data(), length(in), out.data(), length(out));
    if (size == 0) fail_decoding("LZF", "it does not decompress into one chunk");
    return size;
  }
};

}  // namespace

CodecPtr make_bitshuffle(Index element_size, Index block, BitshuffleCompressor compressor) {
  constexpr Index most = std::numeric_limits<std::int32_t>::max();
  if (element_size < 1 || element_size > most || block > most) {
    fail(ErrorKind::corrupt, "bitshuffle has blocks of {} elements of {} bytes; the limit is {}.",
         block, element_size, most);
  }
  return std::make_shared<Bitshuffle>(element_size, block, compressor);
}

CodecPtr make_lz4_blocks() {
  return std::make_shared<Lz4Blocks>();
}

CodecPtr make_lzf() {
  return std::make_shared<Lzf>();
}

}  // namespace voxmill

#include "codec/filters.h"

#include <cstring>

#include "base/error.h"
#include "codec/unshuffle.h"

namespace voxmill {
namespace {

/// A codec that keeps the size.
class Rearranging : public Codec {
 public:
  Index encode(ConstBytes in, Bytes out) const final { return run(in, out, true); }
  Index decode(ConstBytes in, Bytes out) const final { return run(in, out, false); }

 protected:
  virtual void apply(ConstBytes in, Bytes out, bool encoding) const = 0;

 private:
  Index run(ConstBytes in, Bytes out, bool encoding) const {
    require_room("chunk", std::ssize(in), out);
    apply(in, out.first(in.size()), encoding);
    return std::ssize(in);
  }
};

class ByteSwap final : public Rearranging {
 public:
  explicit ByteSwap(DType dtype) : word_(word_size(dtype)) {}

 protected:
  void apply(ConstBytes in, Bytes out, bool /*encoding*/) const override {
    std::ranges::copy(in, out.begin());
    swap_bytes(out, word_);
  }

 private:
  Index word_;
};

class Transpose final : public Rearranging {
 public:
  Transpose(DType dtype, const Shape& shape, const Order& order)
      : dtype_(dtype), box_(Box::of(shape)), order_(order) {}

 protected:
  void apply(ConstBytes in, Bytes out, bool encoding) const override {
    if (std::ssize(in) != box_.size() * item_size(dtype_)) {
      fail_decoding("transposed", "it is not the size of one chunk");
    }
    const Box stored = permute(box_, order_);
    const View from =
        View::dense(const_cast<std::byte*>(in.data()), dtype_, encoding ? box_ : stored);
    copy(from.permuted(encoding ? order_ : inverse(order_)),
         View::dense(out.data(), dtype_, encoding ? stored : box_));
  }

 private:
  DType dtype_;
  Box box_;
  Order order_;
};

class Shuffle final : public Rearranging {
 public:
  explicit Shuffle(Index element_size) : size_(std::max<Index>(element_size, 1)) {}

 protected:
  void apply(ConstBytes in, Bytes out, bool encoding) const override {
    const Index count = std::ssize(in) / size_;
    for (Index byte = 0; encoding && byte < size_ && count > 0; ++byte) {
      for (Index i = 0; i < count; ++i) out[byte * count + i] = in[i * size_ + byte];
    }
    if (!encoding && count > 0) unshuffle_bytes(in.first(count * size_), out, size_);
    std::ranges::copy(in.subspan(count * size_), out.begin() + count * size_);
  }

 private:
  Index size_;
};

class BitRound final : public Rearranging {
 public:
  BitRound(DType dtype, Index keep_bits) : size_(item_size(dtype)) {
    const Index mantissa = size_ == 2 ? 10 : (size_ == 4 ? 23 : 52);
    dropped_ = static_cast<unsigned>(mantissa - std::clamp<Index>(keep_bits, 0, mantissa));
  }

  bool lossy() const override { return true; }

 protected:
  void apply(ConstBytes in, Bytes out, bool encoding) const override {
    std::ranges::copy(in, out.begin());
    if (!encoding || dropped_ == 0) return;
    const std::uint64_t unit = std::uint64_t{1} << dropped_;
    for (Index at = 0; at + size_ <= std::ssize(out); at += size_) {
      std::uint64_t bits = 0;
      std::memcpy(&bits, &out[at], size_);
      bits = (bits + unit / 2 - 1 + ((bits >> dropped_) & 1U)) & ~(unit - 1);
      std::memcpy(&out[at], &bits, size_);
    }
  }

 private:
  Index size_;
  unsigned dropped_ = 0;
};

class PackBits final : public Codec {
 public:
  Index encoded_bound(Index size) const override { return 1 + ceil_div(size, 8); }

  Index encode(ConstBytes in, Bytes out) const override {
    const Index size = encoded_bound(std::ssize(in));
    std::fill_n(out.begin(), size, std::byte{});
    out[0] = static_cast<std::byte>((8 - in.size() % 8) % 8);
    for (std::size_t i = 0; i < in.size(); ++i) {
      if (in[i] != std::byte{}) out[1 + i / 8] |= std::byte{0x80} >> (i % 8);
    }
    return size;
  }

  Index decode(ConstBytes in, Bytes out) const override {
    if (in.empty()) fail_decoding("packbits", "it is empty");
    const Index count = 8 * (std::ssize(in) - 1) - std::to_integer<Index>(in[0]);
    require_room("packbits", count, out);
    for (Index i = 0; i < count; ++i) out[i] = (in[1 + i / 8] >> (7 - i % 8)) & std::byte{1};
    return count;
  }
};

}  // namespace

CodecPtr make_byte_swap(DType dtype) {
  return std::make_shared<ByteSwap>(dtype);
}

CodecPtr make_transpose(DType dtype, const Shape& shape, const Order& order) {
  return std::make_shared<Transpose>(dtype, shape, order);
}

CodecPtr make_shuffle(Index element_size) {
  return std::make_shared<Shuffle>(element_size);
}

CodecPtr make_bit_round(DType dtype, Index keep_bits) {
  if (dtype_kind(dtype) != 'f') {
    fail(ErrorKind::unsupported, "the bitround codec is not supported for {}.", dtype_name(dtype));
  }
  return std::make_shared<BitRound>(dtype, keep_bits);
}

CodecPtr make_pack_bits() {
  return std::make_shared<PackBits>();
}

}  // namespace voxmill

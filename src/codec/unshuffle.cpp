// This file uses the compiler's own vectors of 16 bytes, which every target has. That is several
// times as fast as the decompressors that run before it.

#include "codec/unshuffle.h"

#include "base/bytes.h"

namespace voxmill {
namespace {

constexpr Index width = 16;
using Octets = std::uint8_t __attribute__((vector_size(width)));
using Words = std::uint64_t __attribute__((vector_size(width)));

/// Stores byte 0 of each stream, then byte 1 of each, and so on.
template <std::size_t Count>
[[gnu::always_inline]] inline void interleave(std::array<Octets, Count> streams, std::byte* out) {
#pragma GCC unroll 6
  for (std::size_t done = 1; done < Count; done *= 2) {
    const std::array<Octets, Count> before = streams;
#pragma GCC unroll 32
    for (std::size_t i = 0; i < Count / 2; ++i) {
      const Octets a = before[i];
      const Octets b = before[i + Count / 2];
      streams[2 * i] =
          __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
      streams[2 * i + 1] = __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13,
                                                   29, 14, 30, 15, 31);
    }
  }
#pragma GCC unroll 64
  for (std::size_t i = 0; i < Count; ++i) store(out + i * width, streams[i]);
}

/// In each byte position, bit k of row i becomes bit i of row k.
template <class T>
[[gnu::always_inline]] inline void transpose_bits(std::array<T, 8>& rows) {
  constexpr std::array<std::uint64_t, 3> masks{0x5555555555555555U, 0x3333333333333333U,
                                               0x0F0F0F0F0F0F0F0FU};
#pragma GCC unroll 3
  for (unsigned stage = 0; stage < 3; ++stage) {
    const unsigned apart = 1U << stage;
#pragma GCC unroll 8
    for (unsigned i = 0; i < 8; ++i) {
      if ((i & apart) != 0) continue;
      const T differing = ((rows[i] >> apart) ^ rows[i + apart]) & masks[stage];
      rows[i + apart] ^= differing;
      rows[i] ^= differing << apart;
    }
  }
}

/// Returns how many bytes of each row it has done.
template <Index Size>
Index unshuffle_whole_vectors(const std::byte* in, std::byte* out, Index row) {
  Index at = 0;
  for (; at + width <= row; at += width) {
    std::array<Octets, 8 * Size> streams;  // NOLINT(*-member-init)
#pragma GCC unroll 8
    for (Index byte = 0; byte < Size; ++byte) {
      std::array<Words, 8> rows;  // NOLINT(*-member-init)
#pragma GCC unroll 8
      for (Index bit = 0; bit < 8; ++bit) rows[bit] = load<Words>(in + (8 * byte + bit) * row + at);
      transpose_bits(rows);
#pragma GCC unroll 8
      for (Index k = 0; k < 8; ++k) streams[k * Size + byte] = std::bit_cast<Octets>(rows[k]);
    }
    interleave(streams, out + 8 * Size * at);
  }
  return at;
}

}  // namespace

void unshuffle_bytes(ConstBytes in, Bytes out, Index element_size) {
  const Index count = std::ssize(in) / element_size;
  Index done = 0;
  with_item_size(element_size, [&](auto size) {
    for (; done + width <= count; done += width) {
      std::array<Octets, decltype(size)::value> streams{};
      for (Index byte = 0; byte < size; ++byte)
        streams[byte] = load<Octets>(&in[byte * count + done]);
      interleave(streams, &out[done * size]);
    }
  });
  for (Index byte = 0; byte < element_size; ++byte) {
    for (Index i = done; i < count; ++i) out[i * element_size + byte] = in[byte * count + i];
  }
}

void unshuffle_bits(ConstBytes in, Bytes out, Index element_size) {
  const Index row = std::ssize(in) / element_size / 8;
  Index at = 0;
  if (element_size == 1) at = unshuffle_whole_vectors<1>(in.data(), out.data(), row);
  if (element_size == 2) at = unshuffle_whole_vectors<2>(in.data(), out.data(), row);
  if (element_size == 4) at = unshuffle_whole_vectors<4>(in.data(), out.data(), row);
  if (element_size == 8) at = unshuffle_whole_vectors<8>(in.data(), out.data(), row);
  for (; at < row; ++at) {
    for (Index byte = 0; byte < element_size; ++byte) {
      std::array<std::uint64_t, 8> rows{};
      for (Index bit = 0; bit < 8; ++bit)
        rows[bit] = std::to_integer<std::uint64_t>(in[(8 * byte + bit) * row + at]);
      transpose_bits(rows);
      for (Index k = 0; k < 8; ++k)
        out[(8 * at + k) * element_size + byte] = static_cast<std::byte>(rows[k]);
    }
  }
}

}  // namespace voxmill

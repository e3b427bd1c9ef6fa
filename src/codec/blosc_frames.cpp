#include "codec/blosc_frames.h"

#include "base/bytes.h"
#include "codec/shuffles.h"

namespace voxmill {
namespace {

constexpr Index header = 16;
constexpr std::byte version{2};
constexpr std::byte bytes_flag{0x01};
constexpr std::byte bits_flag{0x04};
constexpr std::byte unsplit_flag{0x10};
constexpr std::byte zstd_flag{0x80};

/// Whether all values are about as common throughout, and a piece of it holds no repeats either.
bool is_noise(ConstBytes stream, const Codec& zstd, Bytes spare) {
  constexpr Index runs = 64;
  constexpr Index run = 32;
  constexpr Index piece = 12 * kibibyte;
  if (std::ssize(stream) < 4 * piece) return false;
  std::array<int, 256> counts{};
  Index equal_pairs = 0;
  for (Index k = 0; k < runs; ++k) {
    for (const std::byte value : stream.subspan(k * (std::ssize(stream) - run) / (runs - 1), run))
      equal_pairs += counts[std::to_integer<std::size_t>(value)]++;
  }
  constexpr Index by_chance = runs * run * (runs * run - 1) / 2 / 256;
  return equal_pairs < by_chance + by_chance / 12 &&
         zstd.encode(stream.subspan(stream.size() / 2, piece), spare) >= piece;
}

}  // namespace

bool decode_shuffled_bits(ConstBytes in, Bytes out) {
  const auto length_at = [&](Index at) {
    if (at < 0 || at + 4 > std::ssize(in)) fail_decoding("Blosc", "a block lies beyond its end");
    return Index{load<std::int32_t>(&in[at])};
  };
  const auto element = std::to_integer<Index>(in[3]);
  const Index block = length_at(8);
  if (in[0] != version || in[2] != (zstd_flag | unsplit_flag | bits_flag) || element == 0 ||
      block <= 0 || block % (8 * element) != 0 || std::ssize(out) % (8 * element) != 0) {
    return false;
  }
  const CodecPtr zstd = make_zstd(1, false);
  std::vector<std::byte> rows(std::min(block, std::ssize(out)));
  for (Index at = 0; at < std::ssize(out); at += block) {
    const Bytes part = out.subspan(at, std::min(block, std::ssize(out) - at));
    const Index start = length_at(header + at / block * 4);
    const Index size = length_at(start);
    if (size < 0 || size > std::ssize(in) - start - 4)
      fail_decoding("Blosc", "a block lies beyond its end");
    ConstBytes bits = in.subspan(start + 4, size);
    if (bits.size() != part.size()) {  // or else it did not shrink, and was kept as it is
      if (zstd->decode(bits, rows) != std::ssize(part))
        fail_decoding("Blosc", "a block does not decompress");
      bits = Bytes(rows).first(part.size());
    }
    unshuffle_bits(bits, part, element);
  }
  return true;
}

std::optional<Index> encode_split_bytes(ConstBytes in, Bytes out, const BloscOptions& options) {
  const Index element = options.type_size;
  const Index size = std::ssize(in);
  const Index block = std::min(options.block_size, size);
  if (options.compressor != "zstd" || options.shuffle != BloscShuffle::bytes || options.level < 1 ||
      options.level > 8 || (element != 2 && element != 4 && element != 8) ||
      block < 64 * kibibyte || block % (16 * element) != 0 || size % block != 0) {
    return std::nullopt;
  }
  const CodecPtr zstd = make_zstd(2 * options.level - 1, false);
  const Index length = block / element;
  const Index pitch = length + 320;  // streams a power of two apart would evict one another
  thread_local std::vector<std::byte> work;
  work.resize(std::max(std::ssize(work), element * pitch + zstd->encoded_bound(length)));
  const Bytes spare = Bytes(work).subspan(element * pitch);
  Index end = header + size / block * 4;
  for (Index at = 0; at < size; at += block) {
    store(&out[header + at / block * 4], static_cast<std::int32_t>(end));
    shuffle_bytes(in.subspan(at, block), work, element, pitch);
    for (Index byte = 0; byte < element; ++byte) {
      ConstBytes stream = Bytes(work).subspan(byte * pitch, length);
      const Index shrunk = is_noise(stream, *zstd, spare) ? length : zstd->encode(stream, spare);
      if (shrunk < length) stream = spare.first(shrunk);
      if (end + 4 + std::ssize(stream) > size + header)
        return std::nullopt;  // the library stores it plain
      store(&out[end], static_cast<std::int32_t>(stream.size()));
      std::ranges::copy(stream, &out[end + 4]);
      end += 4 + std::ssize(stream);
    }
  }
  store(out.data(),
        std::array{version, std::byte{1}, zstd_flag | bytes_flag, static_cast<std::byte>(element)});
  store(&out[4], std::array{static_cast<std::int32_t>(size), static_cast<std::int32_t>(block),
                            static_cast<std::int32_t>(end)});
  return end;
}

}  // namespace voxmill

#include "formats/tiff/writing/storage.h"

#include "base/error.h"
#include "codec/compressors.h"

namespace voxmill {
namespace {

constexpr Index usual_strip_bytes = 256 * kibibyte;

template <class Word>
void store_differences(const Word* __restrict from, Word* __restrict to, Index count) {
  to[0] = from[0];
  for (Index i = 1; i < count; ++i) to[i] = static_cast<Word>(from[i] - from[i - 1]);
}

/// Fills the dense `tile` with the differences along the rows of `voxels`, which it contains.
template <class Word>
void difference_rows(const View& voxels, const View& tile) {
  for_each_position(voxels.box.with(axis_x, {tile.box.begin[axis_x], tile.box.begin[axis_x] + 1}),
                    [&](const Shape& row) {
                      store_differences(reinterpret_cast<const Word*>(voxels.at(row)),
                                        reinterpret_cast<Word*>(tile.at(row)),
                                        voxels.box.extent(axis_x));
                    });
}

}  // namespace

TiffCompression TiffCompression::parse(std::string_view text) {
  if (text.empty() || text == "none") return {};
  const std::size_t colon = text.find(':');
  const std::string_view name = text.substr(0, colon);
  const bool is_zstd = name == "zstd";
  // Zarr's name for the same compression is gzip, and tifffile's is zlib.
  if (!is_zstd && name != "deflate" && name != "gzip" && name != "zlib") {
    fail(
        {ErrorKind::invalid_argument, "codec_not_for_tiff"},
        "TIFF is not written with the codec '{}'. Choose from deflate[:LEVEL], zstd[:LEVEL], none.",
        text);
  }
  const Index highest = is_zstd ? 22 : 9;
  const Index level =
      colon == std::string_view::npos ? 1 : to_integer(text.substr(colon + 1)).value_or(0);
  if (level < 1 || level > highest) {
    fail(ErrorKind::invalid_argument, "the level of {} must be from 1 to {}, not '{}'.", name,
         highest, text.substr(colon + 1));
  }
  if (is_zstd) return {"zstd", 50000, make_zstd(static_cast<int>(level), false)};
  return {"deflate", 8, make_zlib(static_cast<int>(level))};
}

Shape TiffStorage::segment_of(const Info& level) const {
  Shape segment{1, 1, 1, level.shape[axis_y], level.shape[axis_x]};
  if (tile) {
    for (const int axis : {axis_y, axis_x})
      segment[axis] = std::min((*tile)[axis], round_up(segment[axis], tile_unit));
  } else if (compression.codec) {
    const Index rows = usual_strip_bytes / (segment[axis_x] * item_size(level.dtype));
    segment[axis_y] = std::clamp<Index>(rows, 1, segment[axis_y]);
  }
  return segment;
}

/// Viewers of slides show three pages as fluorescence. They know a colour picture only by its
/// samples, which have no names, colours or wavelengths of their own.
Index TiffStorage::samples_of(const Info& level) const {
  constexpr std::array<std::string_view, 3> names{"red", "green", "blue"};
  if (!tile || level.dtype != DType::uint8 || level.channels.size() != names.size()) return 1;
  for (std::size_t c = 0; c < names.size(); ++c) {
    const Channel& channel = level.channels[c];
    const std::uint32_t primary = 0xFF0000U >> (8 * c);
    if (channel.name != names.at(c) || channel.colour.value_or(primary) != primary ||
        channel.excitation || channel.emission)
      return 1;
  }
  return std::ssize(names);
}

/// Differences make images of 16 bits about a tenth smaller, but labels and most images of 8 bits
/// larger. Bio-Formats does not read the predictor for floats. ImageJ, which reads strips and no
/// tiles, would show the differences of a deflated strip as its pixels.
bool TiffStorage::has_predictor(const Info& level) const {
  return tile && compression.codec && is_integer(level.dtype) && item_size(level.dtype) > 1 &&
         !level.label;
}

Index TiffStorage::stored_bound(const Info& level) const {
  const Index bytes = product(segment_of(level)) * item_size(level.dtype);
  return compression.codec ? compression.codec->encoded_bound(bytes) : bytes;
}

Needs TiffStorage::needs(const Info& level) const {
  const Index bytes = product(segment_of(level)) * item_size(level.dtype);
  if (!compression.codec) return {Scratch::footprint(bytes), 0};
  return {Scratch::footprint(bytes) + Scratch::footprint(stored_bound(level)),
          compression.codec->working_bytes(bytes, true)};
}

ConstBytes TiffStorage::encode(const Info& level, const View& voxels, Box segment,
                               Scratch::Frame& frame) const {
  if (!tile) segment = voxels.box;  // The last strip is short, while tiles are padded.
  const Bytes stored = compression.codec ? frame.take(stored_bound(level)) : Bytes();
  const bool differences = has_predictor(level);
  View plain = voxels;
  if (differences || voxels.box != segment || !voxels.is_dense()) {
    plain = frame.take(level.dtype, segment);
    if (voxels.box != segment) std::ranges::fill(plain.bytes(), std::byte{0});
    if (differences) {
      // An array of the caller's may have any strides. The room for the result is still free.
      const View rows =
          voxels.suits_kernels() ? voxels : View::dense(stored.data(), level.dtype, voxels.box);
      if (rows.data != voxels.data) copy(voxels, rows);
      (item_size(level.dtype) == 2 ? difference_rows<std::uint16_t>
                                   : difference_rows<std::uint32_t>)(rows, plain);
    } else {
      copy(voxels, plain.sub(voxels.box));
    }
  }
  if (!compression.codec) return plain.bytes();
  return stored.first(compression.codec->encode(plain.bytes(), stored));
}

}  // namespace voxmill

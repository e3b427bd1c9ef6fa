#pragma once

#include "codec/codec.h"
#include "volume/info.h"
#include "volume/source.h"

namespace voxmill {

/// A compressor of TIFF as users name it: "deflate", "zstd:3", "none".
struct TiffCompression {
  std::string name = "uncompressed";
  int number = 1;  ///< The value of TIFF's tag.
  CodecPtr codec;  ///< It is null for none.

  /// Parses such a name. An empty text means none.
  static TiffCompression parse(std::string_view text);
};

/// How the pages of a new file are stored.
struct TiffStorage {
  TiffCompression compression;
  std::optional<Shape> tile;  ///< Without one, pages are stored in strips.

  /// The sides of a tile are multiples of this.
  static constexpr Index tile_unit = 16;

  /// Whether the planes lie in the file as they would in memory.
  bool is_raw() const { return !tile && !compression.codec; }
  /// The strip or tile of a level. A tile may reach past the level's edge.
  Shape segment_of(const Info& level) const;
  /// The number of channels on one page: 3 for a colour picture in tiles, and otherwise 1.
  Index samples_of(const Info& level) const;
  /// Whether each voxel is stored as its difference from the one to its left.
  bool has_predictor(const Info& level) const;
  /// The most bytes that one strip or tile takes in the file.
  Index stored_bound(const Info& level) const;
  Needs needs(const Info& level) const;
  /// Returns the bytes to store for the strip or tile `segment`, of which `voxels` is the part that
  /// lies within the level.
  ConstBytes encode(const Info& level, const View& voxels, Box segment,
                    Scratch::Frame& frame) const;
};

}  // namespace voxmill

#pragma once

#include <memory>

#include "formats/tiff/chain.h"

namespace voxmill {

/// What must agree among the pages of one volume.
struct PageFormat {
  Index width = 0;
  Index height = 0;
  Index samples = 1;
  bool interleaved = false;  ///< Whether the samples of a pixel lie together.
  int bits = 8;              ///< Of a stored sample; if fewer than the dtype's, they are packed.
  DType dtype = DType::uint8;

  Index plane_bytes() const { return width * height * samples * item_size(dtype); }
  std::string describe() const;
  bool operator==(const PageFormat&) const = default;
};

/// How a page is cut into strips or tiles.
struct Segments {
  Index width = 0;
  Index height = 0;
  Index most_stored_bytes = 0;
  Index decoder_copies = 0;  ///< Of a decoded one, that the decoder may hold.
};

struct TiffPage {
  std::uint64_t directory = 0;
  Index raw_offset = -1;    ///< Where the voxels start, if they lie uncompressed and in order.
  std::int32_t file = 0;    ///< Among the files of a volume.
  std::int32_t number = 0;  ///< In its file's chain, where thumbnails count too.
  bool swapped = false;

  bool is_missing() const { return file < 0; }
};

/// Stands for a plane that was never written.
inline constexpr TiffPage missing_page{.file = -1};

/// What the first page says of the whole file.
struct TiffTags {
  std::string description;
  std::string imagej_metadata;  ///< As stored, with the sizes of its parts.
  std::vector<std::uint32_t> imagej_sizes;
  std::string compression;
  double x_resolution = 0;  ///< Pixels per unit; 0 if not stated.
  double y_resolution = 0;
  int resolution_unit = 0;  ///< 1 none, 2 inch, 3 centimeter; 0 if not stated.
  bool rgb = false;
  std::string software;
  std::vector<TiffEntry> entries;  ///< The private tags.
  Index description_bytes = 0;     ///< It stays when the description is let go.
};

/// An open TIFF file, for one thread. Errors name it.
class TiffFile {
 public:
  /// At its first page, once the chain of pages has been checked.
  explicit TiffFile(const Path& path);
  /// At a page that an earlier TiffFile has located.
  TiffFile(const Path& path, std::uint64_t directory);
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;
  ~TiffFile();

  /// Goes to the next page. False after the last; a broken chain of pages throws.
  bool next_page();
  void go_to(std::uint64_t directory);

  // Of the current page.
  bool is_thumbnail() const;
  bool is_tiled() const;
  PageFormat format() const;
  TiffTags tags() const;
  /// Throws if the page's data reaches past the end of the file, or is too little for its pixels.
  TiffPage locate(const PageFormat& format, Segments& segments) const;
  /// The width and height alone.
  Segments segment_size() const;
  /// Decodes the strip or tile that starts at (x, y), to the machine's byte order. `out` holds the
  /// rows that are wanted, from the first. Bits stay packed.
  void decode(Index x, Index y, Index sample, Bytes out);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace voxmill

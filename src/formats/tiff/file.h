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
  int bits = 8;  ///< The bits of a stored sample. If the dtype has more, the samples are packed.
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
  Index decoder_copies = 0;  ///< How many decoded strips or tiles the decoder may hold.

  /// Makes each member at least as large as that of `other`.
  void widen(const Segments& other);
};

struct TiffPage {
  std::uint64_t directory = 0;
  Index raw_offset = -1;    ///< Where the voxels start, if they lie uncompressed and in order.
  std::int32_t file = 0;    ///< The number of its file among those of the volume.
  std::int32_t number = 0;  ///< Its number in its file's chain, where thumbnails count too.
  bool swapped = false;
  bool has_sub_pages = false;

  bool is_missing() const { return file < 0; }
};

/// This page stands for a plane that was never written.
inline constexpr TiffPage missing_page{.file = -1};

/// What the first page says of the whole file.
struct TiffTags {
  std::string description;
  /// ImageJ's block as it is stored. `imagej_sizes` has the sizes of its parts.
  std::string imagej_metadata;
  std::vector<std::uint32_t> imagej_sizes;
  std::string compression;
  double x_resolution = 0;  ///< The pixels per unit, or 0 if they are not stated.
  double y_resolution = 0;
  /// The unit is 1 for none, 2 for inches, 3 for centimeters, or 0 if it is not stated.
  int resolution_unit = 0;
  bool rgb = false;
  std::string software;
  std::string page_name;
  std::vector<TiffEntry> entries;  ///< The private tags.
  /// The length of the description, which is kept when that is freed.
  Index description_bytes = 0;
};

/// An open TIFF file, for one thread. Errors name it.
class TiffFile {
 public:
  /// Opens the file at its first page, once the chain of pages has been checked.
  explicit TiffFile(const Path& path);
  /// Opens the file at a page that an earlier TiffFile has located.
  TiffFile(const Path& path, std::uint64_t directory);
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;
  ~TiffFile();

  /// Goes to the next page, or returns false after the last. Throws if the chain of pages is
  /// broken.
  bool next_page();
  void go_to(std::uint64_t directory);

  // The functions below refer to the current page.
  bool is_thumbnail() const;
  bool is_tiled() const;
  PageFormat format() const;
  TiffTags tags() const;
  /// Returns the directories of its SubIFDs.
  std::vector<std::uint64_t> sub_pages() const;
  /// Throws if the page's data reaches past the end of the file, or is too little for its pixels.
  TiffPage locate(const PageFormat& format, Segments& segments) const;
  /// Returns only the width and height of the strips or tiles.
  Segments segment_size() const;
  /// Decodes the strip or tile that starts at (x, y), to the machine's byte order. `out` holds the
  /// rows that are wanted, from the first. Bits stay packed.
  void decode(Index x, Index y, Index sample, Bytes out);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace voxmill

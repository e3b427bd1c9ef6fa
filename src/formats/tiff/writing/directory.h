#pragma once

#include <map>
#include <string>

#include "store/store.h"

namespace voxmill {

/// Appends to a file in pieces that are worth a call to the system.
class TiffTail {
 public:
  TiffTail(Upload& file, Index offset) : file_(file), written_(offset) {}

  /// The offset that the next byte gets.
  Index end() const { return written_ + std::ssize(waiting_); }
  void append(std::string_view bytes);
  /// Pads to a multiple of 8 bytes, as directories must begin on a word.
  void align() { append(std::string(round_up(end(), 8) - end(), '\0')); }
  void flush();

  static constexpr Index piece_bytes = 64 * kibibyte;

 private:
  Upload& file_;
  Index written_;
  std::string waiting_;
};

enum class TiffTag : std::uint16_t {
  subfile_type = 254,
  width = 256,
  height = 257,
  bits_per_sample = 258,
  compression = 259,
  photometric = 262,
  description = 270,
  strip_offsets = 273,
  samples_per_pixel = 277,
  rows_per_strip = 278,
  strip_byte_counts = 279,
  x_resolution = 282,
  y_resolution = 283,
  planar_configuration = 284,
  page_name = 285,
  resolution_unit = 296,
  software = 305,
  predictor = 317,
  tile_width = 322,
  tile_height = 323,
  tile_offsets = 324,
  tile_byte_counts = 325,
  sub_directories = 330,
  sample_format = 339,
};

/// The tags of one page of a little-endian file, which may be given in any order.
class TiffDirectory {
 public:
  explicit TiffDirectory(bool is_big) : word_(is_big ? 8 : 4) {}

  /// Sets a value `count` times, as some tags have one for each sample.
  void set_short(TiffTag tag, Index value, Index count = 1);
  void set_long(TiffTag tag, Index value);
  /// Sets offsets or counts of bytes, which are as wide as the file's offsets.
  void set_words(TiffTag tag, std::span<const Index> values);
  /// Sets the fraction that is nearest to `value`, which must suit `fits_tiff_fraction`.
  void set_fraction(TiffTag tag, double value);
  void set_text(TiffTag tag, std::string_view text);
  /// Points to a text that is in the file already. `bytes` counts its closing zero too.
  void set_stored_text(TiffTag tag, Range bytes);

  /// Appends the directory and its values, and returns its offset. If it `has_next`, the next page
  /// of the chain must be appended directly after it.
  Index append_to(TiffTail& tail, bool has_next) const;

 private:
  struct Entry {
    std::uint16_t type = 0;
    Index count = 1;
    std::string bytes;
  };

  int word_;
  std::map<TiffTag, Entry> entries_;
};

/// Whether a fraction of two 32-bit numbers can stand for the value.
bool fits_tiff_fraction(double value);

/// Returns the first bytes of a file whose first page is at `directory`.
std::string tiff_header(bool is_big, Index directory);

}  // namespace voxmill

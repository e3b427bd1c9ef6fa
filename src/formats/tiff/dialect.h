#pragma once

#include "base/bytes.h"
#include "formats/tiff/stack.h"

// Instruments write TIFF files whose meaning lies in tags or text of their own.

namespace voxmill {

struct TiffDialect {
  /// The name is empty for plain TIFF, and for ImageJ's, tifffile's and OME's.
  std::string_view name;
  /// Arranges the scanned pages as the instrument means them. It is null if the dialect is refused.
  void (*arrange)(TiffStack&) = nullptr;
  /// Whether the image is followed by coarser levels, thumbnails and labels that are not marked.
  bool is_slide = false;
};

TiffDialect dialect_of(const Path& path, const TiffTags& tags);
/// Returns the dialect that a file's ending names. It serves where the tags cannot be read.
TiffDialect dialect_by_ending(const Path& path);

void arrange_stk(TiffStack& stack);
void arrange_metaseries(TiffStack& stack);
void arrange_lsm(TiffStack& stack);
void arrange_scanimage(TiffStack& stack);
void arrange_ndtiff(TiffStack& stack);
void arrange_svs(TiffStack& stack);
void arrange_qptiff(TiffStack& stack);

/// Takes the pixel size from the tags of FEI's and Zeiss's electron microscopes, if there are any.
void apply_sem_pixel_size(TiffStack& stack);

/// Marks a stack of several pages as refused unless the user names its axes. In the message,
/// `cause` follows the word "but".
void doubt_pages(TiffStack& stack, std::string_view cause);

// The readers of the dialects share what follows.

/// Returns the private tag of the first page that has this number, or null.
const TiffEntry* find_entry(const TiffTags& tags, int tag);
/// Reads `size` bytes of a file, or fewer if it ends sooner.
std::string read_part(const File& file, Index offset, Index size);
/// Reads the description of one of the scanned pages.
std::string description_of(const TiffStack& stack, std::size_t page);
/// Returns the text between the first `before` and the next `after`, or the end. It is empty if
/// there is no `before`.
std::string_view text_between(std::string_view text, std::string_view before,
                              std::string_view after);
/// Gives a dimension its scale and unit, if the scale is a positive number.
void set_scale(Dimension& dimension, std::optional<double> scale, std::string_view unit);
/// Makes these the stack's outer dimensions, leaving out those of length 1.
void set_outer(TiffStack& stack, std::vector<PageDimension> outer);

/// Returns the little-endian number at a place in `bytes`, or 0 if that lies past their end.
template <class T>
T number_at(std::string_view bytes, std::size_t at) {
  return at + sizeof(T) <= bytes.size() ? load<T>(bytes_of(bytes).data() + at) : T{};
}

}  // namespace voxmill

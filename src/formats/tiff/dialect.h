#pragma once

#include "base/bytes.h"
#include "formats/tiff/stack.h"

// Instruments write TIFF files whose meaning lies in tags or text of their own.

namespace voxmill {

struct TiffDialect {
  std::string_view name;  ///< Empty for plain TIFF, and for ImageJ's, tifffile's and OME's.
  /// Arranges the scanned pages as the instrument means them. Null if the dialect is refused.
  void (*arrange)(TiffStack&) = nullptr;
  /// Whether the image is followed by coarser levels, thumbnails and labels that are not marked.
  bool is_slide = false;
};

TiffDialect dialect_of(const Path& path, const TiffTags& tags);
/// The dialect that a file's ending names, for a file whose tags cannot be read.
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

/// Has several pages refused unless the user names their axes. `cause` follows "but".
void doubt_pages(TiffStack& stack, std::string_view cause);

// For the dialects' readers.

/// The private tag of the first page that has this number, or null.
const TiffEntry* find_entry(const TiffTags& tags, int tag);
/// Up to `size` bytes of a file: fewer where it ends sooner.
std::string read_part(const File& file, Index offset, Index size);
/// The description of one of the scanned pages.
std::string description_of(const TiffStack& stack, std::size_t page);
/// What stands between the first `before` and the next `after`, or the end. Empty without `before`.
std::string_view text_between(std::string_view text, std::string_view before,
                              std::string_view after);
/// Gives a dimension its scale and unit, if the scale is a positive number.
void set_scale(Dimension& dimension, std::optional<double> scale, std::string_view unit);
/// Makes these the stack's outer dimensions, less those of length 1.
void set_outer(TiffStack& stack, std::vector<PageDimension> outer);

/// The little-endian number at a place in `bytes`, or 0 if that lies past their end.
template <class T>
T number_at(std::string_view bytes, std::size_t at) {
  return at + sizeof(T) <= bytes.size() ? load<T>(bytes_of(bytes).data() + at) : T{};
}

}  // namespace voxmill

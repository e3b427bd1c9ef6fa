#pragma once

#include "base/file.h"

namespace voxmill {

/// libtiff reads no more pages than this from one file.
inline constexpr Index most_tiff_pages = Index{1} << 20;

/// A tag of a page, as its directory lists it.
struct TiffEntry {
  int tag = 0;
  int type = 0;
  Index count = 0;
  Index offset = 0;  ///< Where its values lie in the file.
};

/// Walks a TIFF file's chain of pages without reading their tags' values, and throws if it runs in
/// a circle, is cut off within a link or is past a limit. libtiff would learn that slowly, or take
/// it for the end of the file. All other damage is left to it.
///
/// Returns the private tags of the first page, whose meaning libtiff does not know.
std::vector<TiffEntry> check_tiff_chain(const File& file);

/// Returns the value of a page's tag that is one short, or 0. It serves for tags that libtiff
/// drops.
int read_short_tag(const File& file, Index directory, int tag);

}  // namespace voxmill

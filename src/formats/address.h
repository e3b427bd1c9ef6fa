#pragma once

#include "base/file.h"

namespace voxmill {

/// An input as users name it: a path, FILE::DATASET, or one of silx's data URLs,
/// [silx:|fabio:]FILE?path=DATASET&slice=S. A file that has the whole text as its name comes first.
struct Address {
  Path file;
  std::string inner;  ///< Within an HDF5 file, or the number of a TIFF's image.
  std::string slice;  ///< As in Python's brackets.

  static Address parse(const Path& text);
};

/// What a slice takes of each of the first dimensions of an array.
struct Taken {
  Range range;
  Index step = 1;
  bool single = false;  ///< An index, which drops its dimension.
};

std::vector<Taken> parse_slice(std::string_view text, const std::vector<Index>& shape);

}  // namespace voxmill

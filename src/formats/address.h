#pragma once

#include "base/file.h"

namespace voxmill {

/// The name of an input: a path, FILE::DATASET, or one of silx's data URLs,
/// [silx:|fabio:]FILE?path=DATASET&slice=S. If a file has the whole text as its name, that file is
/// meant.
struct Address {
  Path file;
  std::string inner;  ///< A dataset of an HDF5 file, or the number of a TIFF's image.
  std::string slice;  ///< The slice, as it would stand between Python's brackets.

  static Address parse(const Path& text);
};

/// The part of one dimension that a slice selects.
struct AxisSlice {
  Range range;
  Index step = 1;
  bool single = false;  ///< Whether it is a single index, which drops its dimension.
};

std::vector<AxisSlice> parse_slice(std::string_view text, const std::vector<Index>& shape);

}  // namespace voxmill

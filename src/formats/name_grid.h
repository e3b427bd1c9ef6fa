#pragma once

#include "base/file.h"

namespace voxmill {

/// An axis along which a number in the files' names counts.
struct NamedAxis {
  char letter = 0;  ///< t, c or z.
  Index size = 0;
};

/// For names such as a_z03_ch01.tif, which differ only in two or three numbers that are labelled as
/// time, channel or z, and have every combination of them: those axes, over which `files` are in C
/// order. Otherwise none.
std::vector<NamedAxis> find_name_grid(const std::vector<Path>& files);

/// Adds a note for gaps in the numbering of time and z. Channels need not count up.
void check_grid_numbering(const std::vector<Path>& files, const std::vector<NamedAxis>& grid,
                          std::vector<std::string>& notes);

}  // namespace voxmill

#pragma once

#include "base/file.h"

namespace voxmill {

/// An axis along which a number in the files' names counts.
struct NamedAxis {
  char letter = 0;  ///< t, c or z.
  Index size = 0;
};

/// For names such as t003.tif or a_z03_ch01.tif, which differ only in numbers that are labelled as
/// time, channel or z, and have every combination of them: those axes, over which `files` are in C
/// order. Otherwise none.
std::vector<NamedAxis> find_name_grid(const std::vector<Path>& files);

/// Adds a note for gaps in the numbering of time and z; channels need not count up. Returns what
/// `find_missing_number` does.
std::string check_grid_numbering(const std::vector<Path>& files, const std::vector<NamedAxis>& grid,
                                 std::vector<Remark>& notes);

/// Why the names show that the files do not lie along one axis. Empty if they do not show that.
std::string find_mixed_names(const std::vector<Path>& files);

/// The refusal for files whose names speak against their being one stack. `axes` would stack them.
Remark doubt_about_names(const std::vector<Path>& files, std::string_view cause,
                         std::string_view axes);

}  // namespace voxmill

#pragma once

#include "base/file.h"

namespace voxmill {

/// An axis along which a number in the files' names counts.
struct NamedAxis {
  char letter = 0;  ///< The letter is t, c or z.
  Index size = 0;
};

/// Returns the axes that names such as t003.tif or a_z03_ch01.tif label, over which `files` are in
/// C order. There are none unless the names differ only in numbers that are labelled as time,
/// channel or z, and have every combination of those.
std::vector<NamedAxis> find_name_grid(const std::vector<Path>& files);

/// Adds a note for gaps in the numbering of time and z; channels need not count up. Returns what
/// `find_missing_number` does.
std::string check_grid_numbering(const std::vector<Path>& files, const std::vector<NamedAxis>& grid,
                                 std::vector<Remark>& notes);

/// Returns why the names show that the files do not lie along one axis, or else an empty string.
std::string find_mixed_names(const std::vector<Path>& files);

/// Whether two texts such as "Blue z 1" and "Blue z 2" begin with the same word, and go on with
/// different numbers that are labelled as something other than a channel.
bool count_after_one_word(std::string_view a, std::string_view b);

/// Makes the refusal for files whose names suggest that they are not one stack. It offers `axes` as
/// the way to stack them anyway.
Remark doubt_about_names(const std::vector<Path>& files, std::string_view cause,
                         std::string_view axes);

}  // namespace voxmill

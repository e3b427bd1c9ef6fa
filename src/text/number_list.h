#pragma once

#include "base/file.h"

namespace voxmill {

/// A text file with a number on each line. Headings above them and comments after # are passed
/// over. A typographic minus sign or a dash is a minus.
std::vector<double> read_number_list(const Path& path);

}  // namespace voxmill

#pragma once

#include "base/file.h"

// Files that hold a plane or a stack each. Lists are in natural order and without hidden files:
// macOS puts a "._" twin beside each file that it copies.

namespace voxmill {

inline constexpr Index most_planes = Index{1} << 24;

/// Throws if a stack of TIFF pages or EDF frames is past the limit. A note is kept of each.
void check_plane_count(Index planes);

std::vector<Path> files_in(const Path& folder);
std::vector<Path> files_matching(const Path& pattern);

/// Adds a note for gaps in the numbering, and for names that do not count up.
void check_numbering(const std::vector<Path>& files, std::vector<Remark>& notes);

/// Says which number is missing from files that otherwise count up in even steps. Empty if none is.
std::string find_missing_number(const std::vector<Path>& files);

/// The pattern, with * for a name's last number, that takes the most of the files. Empty if it
/// takes one or all.
std::string commonest_pattern(const std::vector<Path>& files);

}  // namespace voxmill

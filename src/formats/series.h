#pragma once

#include "base/file.h"

// A series is a set of files that hold a plane or a stack each. Its files are listed in natural
// order. Hidden files are left out, as macOS puts a "._" twin beside each file that it copies.

namespace voxmill {

inline constexpr Index most_planes = Index{1} << 24;

/// Throws if a stack of TIFF pages or EDF frames is past the limit. The limit bounds the memory for
/// the record that is kept of each plane.
void check_plane_count(Index planes);

std::vector<Path> files_in(const Path& folder);
std::vector<Path> files_matching(const Path& pattern);

/// Adds a note for gaps in the numbering, and for names that do not count up.
void check_numbering(const std::vector<Path>& files, std::vector<Remark>& notes);

/// Says which number is missing from files that otherwise count up in even steps. The text is empty
/// if none is.
std::string find_missing_number(const std::vector<Path>& files);

/// Returns the pattern, with * for a name's last number, that matches the most files. It is empty
/// if that is one file or all.
std::string commonest_pattern(const std::vector<Path>& files);

}  // namespace voxmill

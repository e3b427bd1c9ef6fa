#pragma once

#include "base/file.h"

// Text files as people save them, with an editor or a spreadsheet, on any system. Every reader of
// tables and lists starts here, and takes its numbers through numbers.h.

namespace voxmill {

/// Returns the whole file as UTF-8. Throws for a folder, a binary file, or more than `most_bytes`.
/// The sentence `advice` ends the errors for the last two.
std::string read_text(const Path& path, Index most_bytes, std::string_view advice);

/// Returns a file of at most 1 GiB as UTF-8, with "\n" between its lines.
std::string read_saved_text(const Path& path);

/// Replaces the dashes and spaces of word processors and typeset tables by "-" and " ", and the
/// full-width characters of East Asian keyboards by ASCII.
std::string with_plain_signs(std::string_view text);

using Row = std::vector<std::string>;

/// Splits a line at the blanks outside quotes. A word that starts with "#" begins a comment.
Row words_of(std::string_view line);

}  // namespace voxmill

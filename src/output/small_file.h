#pragma once

#include "base/file.h"

// Small files, such as pictures and picks, are made in memory and written at once.

namespace voxmill {

struct FileKind {
  std::string_view name;  ///< What messages call such a file, as in "it is no PNG file".
  std::string_view task;  ///< The task that the plan in its staging folder names.
  /// Tells by the start of an existing file whether it is of this kind, and so may be overwritten.
  bool (*matches)(std::string_view start);
};

/// Throws unless the path is free, or may be overwritten.
void check_small_file(const Path& path, const FileKind& kind, bool overwrite);

/// Writes a file that appears whole or not at all. Its staging folder keeps other runs away.
void publish_small_file(const Path& path, std::string_view content, const FileKind& kind,
                        bool overwrite);

inline bool is_png(std::string_view start) {
  return std::string_view("\x89PNG").starts_with(start.substr(0, 4));
}

inline bool is_text(std::string_view start) {
  return start.find('\0') == std::string_view::npos;
}

}  // namespace voxmill

#pragma once

#include "base/file.h"

// Outputs that are made in memory and written at once.

namespace voxmill {

struct FileKind {
  std::string_view name;  ///< As in "it is no PNG file".
  std::string_view task;  ///< For the plan in its staging folder.
  /// By the start of a file, whether `overwrite` may replace it.
  bool (*matches)(std::string_view start);
};

/// Throws unless the path is free, or may be overwritten.
void check_small_file(const Path& path, const FileKind& kind, bool overwrite);

/// It appears whole or not at all.
void publish_small_file(const Path& path, std::string_view content, const FileKind& kind,
                        bool overwrite);

inline bool is_text(std::string_view start) {
  return start.find('\0') == std::string_view::npos;
}

}  // namespace voxmill

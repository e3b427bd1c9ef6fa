#pragma once

#include "base/file.h"

namespace voxmill {

/// Sixteen hexadecimal digits that tell texts apart, though not against malice.
std::string digest(std::string_view bytes);

/// Whether it starts with a scheme, such as "https://".
bool is_url(const Path& path);

/// From the root and without links, unless it is a URL or empty.
Path full_name(const Path& path);

/// Changes when one of the files does: a digest of their names, sizes and times. Of a folder it
/// takes every file, at any depth.
std::string stamp_of(const std::vector<Path>& paths);

}  // namespace voxmill

#pragma once

#include "base/file.h"

namespace voxmill {

/// A hash of sixteen hexadecimal digits. It tells texts apart, but it is not cryptographic.
std::string digest(std::string_view bytes);

/// Whether the path starts with a scheme, such as "https://".
bool is_url(const Path& path);

/// The absolute path, with links resolved. A URL and an empty path stay as they are.
Path full_name(const Path& path);

/// A digest of the files' names, sizes and times, which changes when one of them does. A folder
/// stands for all files below it, up to `most_entries` entries of all folders together.
std::string stamp_of(const std::vector<Path>& paths, std::size_t most_entries = SIZE_MAX);

}  // namespace voxmill

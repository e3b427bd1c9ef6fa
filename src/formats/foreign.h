#pragma once

#include "base/file.h"

// Formats that voxmill knows by sight and does not read.

namespace voxmill {

/// The way on from such a file, as a whole sentence.
inline constexpr std::string_view export_advice =
    "Convert it to OME-TIFF first, as with Bio-Formats' bfconvert.";

/// Throws an error that names the format.
[[noreturn]] void refuse_format(std::string_view name);

/// Throws if a file's first bytes are those of such a format. It needs up to 1 KiB of them.
void refuse_foreign_content(std::string_view start);

/// Throws if the ending is that of such a format. It is for files whose content says nothing.
void refuse_foreign_ending(const Path& path);

}  // namespace voxmill

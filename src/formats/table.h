#pragma once

#include "formats/format.h"

namespace voxmill {

/// Every format, in the order in which they are tried.
std::span<const Format> all_formats();

/// Returns the format of a file, or null if none recognises it. `start` is its first kibibyte.
const Format* format_of_file(const Path& file, std::string_view start);

/// Returns the format that the ending of an output's name chooses, or null.
const Format* format_of_output(const Path& output);

/// Lists the usual ending of each format that is written, as in ".zarr, .tif or .mrc".
std::string list_output_endings();

/// Lists the names of the formats that `wanted` picks, as in "TIFF or EDF".
std::string list_format_names(bool (*wanted)(const Format&));

}  // namespace voxmill

#pragma once

#include "formats/format.h"

namespace voxmill {

/// TIFF in all its dialects. OME-TIFF is written.
extern const Format tiff_format;

/// A file of OME-XML, which stands for the TIFF files that it describes.
extern const Format ome_companion_format;

/// Whether a file is TIFF, by its ending or its first bytes.
bool is_tiff(const Path& path);

}  // namespace voxmill

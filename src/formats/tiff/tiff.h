#pragma once

#include "formats/format.h"

namespace voxmill {

/// TIFF in all its dialects. OME-TIFF is written.
extern const Format tiff_format;

/// A file of OME-XML, which stands for the TIFF files that it describes.
extern const Format ome_companion_format;

/// Whether a file is TIFF, by its ending or its first bytes.
bool is_tiff(const Path& path);

/// Returns the smallest type of OME-TIFF that holds every value of `dtype`, if there is one.
std::optional<DType> ome_tiff_dtype_for(DType dtype);

/// Makes the sink of an uncompressed BigTIFF with OME-XML, and tells in `notes` what it cannot
/// keep.
SinkPtr make_ome_tiff_sink(const Path& path, const Info& info, std::string_view name,
                           std::vector<Remark>& notes);

}  // namespace voxmill

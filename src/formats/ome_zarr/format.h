#pragma once

#include "formats/format.h"

namespace voxmill {

/// A Zarr array or an OME-Zarr image, in a folder or on a server.
extern const Format zarr_folder_format;

/// A Zarr array or an OME-Zarr image in a zip archive.
extern const Format zarr_archive_format;

}  // namespace voxmill

#pragma once

#include "voxmill/dtype.h"
#include "voxmill/error.h"
#include "voxmill/match.h"
#include "voxmill/options.h"
#include "voxmill/rotations.h"
#include "voxmill/scan.h"
#include "voxmill/statistics.h"
#include "voxmill/tracks.h"
#include "voxmill/volume.h"

namespace voxmill {

VOXMILL_API std::string_view version();

/// Opens a Zarr array, an OME-Zarr image, TIFF, EDF, a folder or pattern of those, MRC,
/// "FILE.h5::/dataset" or a silx data URL. Only metadata is read.
VOXMILL_API Volume open(const std::filesystem::path& path, const OpenOptions& options = {});

/// Wraps memory without a copy. It must stay valid while the volume, or one made from it, is in
/// use; they keep `owner` for that long.
VOXMILL_API Volume asvolume(const ArrayView& array, const ArrayOptions& options = {},
                            std::shared_ptr<const void> owner = nullptr);

VOXMILL_API Description describe(const std::filesystem::path& path,
                                 const OpenOptions& options = {});

/// Adds or rebuilds the levels of an OME-Zarr image in place.
VOXMILL_API Report build_pyramid(const std::filesystem::path& path,
                                 const PyramidOptions& options = {}, const RunOptions& run = {});

/// The bytes in "512M" or "1.5G", where K, M, G and T are powers of 1024.
VOXMILL_API std::int64_t parse_bytes(std::string_view text);

}  // namespace voxmill

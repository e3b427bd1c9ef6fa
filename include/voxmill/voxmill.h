#pragma once

#include "voxmill/dtype.h"
#include "voxmill/error.h"
#include "voxmill/inspect.h"
#include "voxmill/match.h"
#include "voxmill/options.h"
#include "voxmill/parts.h"
#include "voxmill/rotations.h"
#include "voxmill/scan.h"
#include "voxmill/statistics.h"
#include "voxmill/templates.h"
#include "voxmill/tracks.h"
#include "voxmill/volume.h"

namespace voxmill {

VOXMILL_API std::string_view version();

/// Opens a Zarr array or an OME-Zarr image, zipped too, TIFF, EDF, a folder or pattern of those,
/// MRC, "FILE.h5::/dataset" or a silx data URL. Only metadata is read.
VOXMILL_API Volume open(const std::filesystem::path& path, const OpenOptions& options = {});

/// Wraps memory without a copy. It must stay valid while the volume, or one made from it, is in
/// use; they keep `owner` for that long.
VOXMILL_API Volume asvolume(const ArrayView& array, const ArrayOptions& options = {},
                            std::shared_ptr<const void> owner = nullptr);

VOXMILL_API Description describe(const std::filesystem::path& path,
                                 const OpenOptions& options = {});

/// The images of an OME-Zarr plate, well or bioformats2raw series, or of TIFF files that hold
/// several, and none for anything else. A well that cannot be read stands for its images.
VOXMILL_API std::vector<std::filesystem::path> list_images(const std::filesystem::path& path);

struct ConvertOptions {
  OpenOptions input;
  /// Makes of each image the volume to write. It may be called on several threads at once, and must
  /// compute only with the options that it is given.
  std::function<Volume(const Volume&, const RunOptions&)> steps;
};

/// Opens and writes. Of a plate, a well or a series it does every image, and copies all else.
VOXMILL_API Report convert(const std::filesystem::path& input, const std::filesystem::path& output,
                           const WriteOptions& layout = {}, const ConvertOptions& options = {},
                           const RunOptions& run = {});

/// An OME-Zarr image whose levels hold the fill value, to be written later.
VOXMILL_API void create_pyramid(const std::filesystem::path& path,
                                const std::vector<std::int64_t>& shape, DType dtype,
                                const ArrayOptions& geometry = {},
                                const WriteOptions& options = {});

/// Adds or rebuilds, in place, the levels of an OME-Zarr image and its labels, or of all in a
/// plate, a well or a series.
VOXMILL_API Report build_pyramid(const std::filesystem::path& path,
                                 const PyramidOptions& options = {}, const RunOptions& run = {});

/// The devices, and why a back end has none. This loads the drivers.
VOXMILL_API Description describe_devices();

/// The bytes in "512M" or "1.5G", where K, M, G and T are powers of 1024.
VOXMILL_API std::int64_t parse_bytes(std::string_view text);

}  // namespace voxmill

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

/// Opens a volume, and reads only its metadata. The path may name a Zarr array or an OME-Zarr image
/// (also in a zip archive), a TIFF or EDF file, a folder or pattern of such files, an MRC file,
/// "FILE.h5::/dataset" or a silx data URL.
VOXMILL_API Volume open(const std::filesystem::path& path, const OpenOptions& options = {});

/// Wraps memory without a copy. It must stay valid while the volume, or one made from it, is in
/// use; they keep `owner` for that long.
VOXMILL_API Volume asvolume(const ArrayView& array, const ArrayOptions& options = {},
                            std::shared_ptr<const void> owner = nullptr);

/// An array whose voxels a function supplies, a box at a time.
struct LazyArray {
  DType dtype = DType::uint8;
  std::vector<std::int64_t> shape;
  /// Fills `out` with the voxels from the index `start` on, and must follow its strides. It runs on
  /// any of voxmill's threads. An exception stops the work, and reaches the caller as it is.
  std::function<void(const std::vector<std::int64_t>& start, const ArrayView& out)> read;
  /// The shape of the chunks that it must decode whole. Each call stays within one chunk, and there
  /// is one call for a chunk if memory allows. Leave it empty if a box costs only its own bytes.
  std::vector<std::int64_t> chunks;
  std::int64_t memory = 0;  ///< The most bytes that one call allocates. They count against the cap.
  bool is_thread_safe = false;  ///< Whether calls may overlap.
};

/// A volume that calls `array.read` whenever its voxels are needed.
VOXMILL_API Volume lazy_volume(LazyArray array, const ArrayOptions& options = {});

/// Returns what `voxmill info` prints.
VOXMILL_API Description describe(const std::filesystem::path& path,
                                 const OpenOptions& options = {});

/// Lists the images of an OME-Zarr plate, well or bioformats2raw series, or of a TIFF file that
/// holds several. Any other input has none. A well that cannot be read is listed in place of its
/// images. Those that a pattern makes of a folder are named as "FOLDER::B/3/0", and open with the
/// same options.
VOXMILL_API std::vector<std::filesystem::path> list_images(const std::filesystem::path& path,
                                                           const OpenOptions& options = {});

struct ConvertOptions {
  OpenOptions input;
  /// Turns each image into the volume to write. It may be called on several threads at once, and
  /// must compute only with the options that it is given.
  std::function<Volume(const Volume&, const RunOptions&)> steps;
};

/// Opens an input and writes it. Every image of a plate, a well or a series is converted, and all
/// else in them is copied.
VOXMILL_API Report convert(const std::filesystem::path& input, const std::filesystem::path& output,
                           const WriteOptions& layout = {}, const ConvertOptions& options = {},
                           const RunOptions& run = {});

/// Creates an OME-Zarr image whose levels hold only the fill value, so that they can be written
/// later.
VOXMILL_API void create_pyramid(const std::filesystem::path& path,
                                const std::vector<std::int64_t>& shape, DType dtype,
                                const ArrayOptions& geometry = {},
                                const WriteOptions& options = {});

/// Adds or rebuilds, in place, the levels of an OME-Zarr image and its labels, or of all in a
/// plate, a well or a series.
VOXMILL_API Report build_pyramid(const std::filesystem::path& path,
                                 const PyramidOptions& options = {}, const RunOptions& run = {});

/// Lists the devices, and says why a back end has none. This loads the drivers.
VOXMILL_API Description describe_devices();

}  // namespace voxmill

#pragma once

#include <filesystem>

#include "voxmill/error.h"
#include "voxmill/options.h"

// Ways to see that an image is right.

namespace voxmill {

struct ValidateOptions {
  bool deep = false;  ///< Decode every chunk, and compare each level with the one before.
};

struct VOXMILL_API Validation {
  struct Remark {
    std::string path;  ///< Of the group or array, from the one that was named. Empty for that.
    std::string message;
    std::string code;  ///< The kind of finding, such as "level_differs".
  };

  std::vector<Remark> errors;    ///< It is valid if there are none.
  std::vector<Remark> warnings;  ///< What looks wrong, or breaks a rule that readers get past.
  std::vector<Remark> advice;    ///< What the specification recommends, and is missing.
  std::int64_t images = 0;       ///< Label images count.

  /// What `voxmill validate --json` prints.
  std::string json() const;
};

/// Checks an OME-Zarr image, plate, well or series, with all that is in it. Of a JSON file, it
/// checks the metadata alone. Throws only if there is nothing to check, or the system fails.
VOXMILL_API Validation validate(const std::filesystem::path& path,
                                const ValidateOptions& options = {}, const RunOptions& run = {});

class Volume;

struct PreviewOptions {
  OpenOptions input;        ///< Its level is the finest that may be read.
  bool projection = false;  ///< Maximum projections in place of slices.
  /// Where the slices cross, in voxels, per spatial axis. Default: the middle.
  std::vector<std::int64_t> at;
  std::int64_t time = 0;
  int size = 512;      ///< Pixels along the longest side of the volume.
  std::string labels;  ///< The name of one of the image's labels, or "none". Default: all.
  std::filesystem::path tracks;
  std::filesystem::path picks;  ///< A file as `write_picks` writes it, or the folder of a search.
  bool overwrite = false;
  std::string name;  ///< The volume's name in the file of picks. Default: `tomogram_name`.
};

/// Draws three orthogonal views of a volume into a PNG file.
VOXMILL_API void preview(const std::filesystem::path& input, const std::filesystem::path& output,
                         const PreviewOptions& options = {}, const RunOptions& run = {});
/// Does the same for a volume with its steps. Labels, tracks and picks need a file.
VOXMILL_API void preview(const Volume& volume, const std::filesystem::path& output,
                         const PreviewOptions& options = {}, const RunOptions& run = {});

}  // namespace voxmill

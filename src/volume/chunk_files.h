#pragma once

#include "volume/source.h"

namespace voxmill {

/// The files of an array that has many. Each can change, come or go alone, and one that is absent
/// stands for the fill value. Thread-safe.
class ChunkFiles {
 public:
  ChunkFiles() = default;
  ChunkFiles(const ChunkFiles&) = delete;
  ChunkFiles& operator=(const ChunkFiles&) = delete;
  virtual ~ChunkFiles() = default;

  /// Each cell is what one file holds.
  virtual Grid file_grid() const = 0;
  /// All that the voxels depend on beside the files: the array's name, codecs and fill value.
  virtual std::string coding() const = 0;
  /// Returns a text that changes when the file at this position does. It reads no voxels.
  virtual std::string version(const Shape& file) const = 0;
  /// While the result lives, `version` returns the version of a distant file that readers have
  /// seen, which spares a request.
  virtual std::shared_ptr<const void> remember_versions() const = 0;
  /// A run calls this at its end. It throws if files seemed absent because the whole array is gone.
  virtual void confirm_absences() const = 0;
};

}  // namespace voxmill

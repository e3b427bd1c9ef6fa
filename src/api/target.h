#pragma once

#include "base/file.h"

namespace voxmill {

enum class OutputFormat : std::uint8_t { ome_zarr, ome_tiff, mrc };

/// A path that output is to have.
struct Target {
  Path path;
  OutputFormat format = OutputFormat::ome_zarr;
  std::string stem;  ///< The file's name without its endings.

  /// Throws for an ending that names no format.
  static Target of(const Path& path);

  Path staging_folder() const { return path.native() + ".partial"; }

  /// Throws unless the path is free, or may be overwritten: it must then be of the kind that would
  /// replace it, and have nothing to do with the inputs.
  void check(bool overwrite, const std::vector<Path>& inputs) const;
};

}  // namespace voxmill

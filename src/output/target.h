#pragma once

#include "formats/ome_zarr/format.h"

namespace voxmill {

/// A path that output is to have.
struct Target {
  Path path;
  const Format* format = &zarr_folder_format;
  std::string stem;     ///< The file's name without its endings.
  bool zipped = false;  ///< Whether OME-Zarr is packed into one file.
  Path labelled;        ///< The image whose labels it is to be, if any.

  /// Throws for an ending that names no format. IMAGE/labels/NAME needs none.
  static Target of(const Path& path, bool label = false);

  bool is_zarr() const { return format->writer.make_sink == nullptr; }
  bool is_one_file() const { return !is_zarr() || zipped; }
  /// Throws if it is one file.
  void require_fit_for_parts() const;

  /// That of labels also keeps two runs from changing the image's list at once. On S3 it lies
  /// inside the output, so that whoever removes the chunks removes their markers too.
  Path staging_folder() const;
  static constexpr std::string_view remote_journal = "write.partial";

  /// Where the output is made. S3 renames nothing, so there it is made in place.
  Path content() const;

  /// Throws unless the path is free, or may be overwritten: it must then be of the kind that would
  /// replace it, and have nothing to do with the inputs. Beside levels, it may hold only what the
  /// Zarr group `copied` has too.
  void check(bool overwrite, const std::vector<Path>& inputs, const Path& copied = {}) const;
};

/// A link stays, and what it leads to is replaced: it may be there to put the output on another
/// disk.
Path behind_link(const Path& output);

}  // namespace voxmill

#pragma once

#include "formats/ome_zarr/format.h"
#include "output/plate/plate_place.h"

namespace voxmill {

/// The path that an output is to have, and the format that its ending names.
struct Target {
  Path path;
  const Format* format = &zarr_folder_format;
  std::string stem;     ///< The file's name without its endings.
  bool zipped = false;  ///< Whether OME-Zarr is packed into one file.
  Path labelled;        ///< The image that the output is to be labels of, if any.
  /// If `path` is a folder of TIFF planes, the pattern of their names, as "slice_{z:04}.tif".
  std::string planes;

  std::optional<PlatePlace> in_plate;  ///< It is set if the output is a well or a field of a plate.
  bool is_plate = false;  ///< Whether the output is a plate, and so may replace the rows of one.

  /// Throws for an ending that names no format. IMAGE/labels/NAME needs none, and nor do a plate's
  /// wells and fields.
  static Target of(const Path& path, bool label = false);

  bool is_zarr() const { return format->writer.dtype_for == nullptr; }
  bool is_one_file() const { return !is_zarr() || zipped; }
  /// Whether the output is a file whose name says OME-TIFF, so that readers expect several images.
  bool is_ome_tiff() const;
  bool is_well() const { return in_plate && in_plate->field.empty(); }
  /// The version of OME-Zarr to write if the options name none.
  std::string_view usual_version() const;
  /// Throws if the output is not a folder of OME-Zarr, as parts can share no other.
  void require_fit_for_parts() const;

  /// All labels of an image share one staging folder, which keeps two runs from changing the
  /// image's list at once. On S3 the folder lies inside the output, so that whoever removes the
  /// chunks removes their markers too.
  Path staging_folder() const;
  static constexpr std::string_view remote_journal = "write.partial";

  /// Where the output is made. S3 renames nothing, so there it is made in place.
  Path content() const;
  /// Where the output is made if it is one image, which in a well is the first field.
  Path image_content() const { return is_well() ? content() / "0" : content(); }

  /// Throws unless the path is free, or may be overwritten. What is there must then have the
  /// output's format, and be no input nor a part of one. Beside levels, it may hold only what the
  /// Zarr group `copied` has too.
  void check(bool overwrite, const std::vector<Path>& inputs, const Path& copied = {}) const;
};

/// Returns what `output` leads to, if it is a link. That is replaced and the link stays, as it may
/// be there to put the output on another disk.
Path behind_link(const Path& output);

}  // namespace voxmill

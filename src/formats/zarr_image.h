#pragma once

#include "formats/multiscale.h"

namespace voxmill {

/// An OME-Zarr image, and where its group is.
struct ImageGroup {
  Path path;
  zarr::Node node;
  Multiscale multiscale;
  std::vector<std::string> notes;
};

/// The image that a group is, or in a bioformats2raw collection holds first. Otherwise throws, and
/// says what the group is instead.
ImageGroup find_image(const Path& path, zarr::Node group);

/// Whether an image says that it is one, or a group above it lists it as one.
bool is_label_image(const Path& path, const zarr::Node& group);

/// Opens a plain array, or a level of an OME-Zarr image.
StoredImage open_zarr(const Path& path, zarr::Node node, int level);

}  // namespace voxmill

#pragma once

#include "formats/stored_image.h"
#include "hdf5/object.h"

// ilastik, Fiji, BigDataViewer and Imaris each have their own way to describe a dataset.

namespace voxmill {

/// Returns the dataset that holds the only image of a BigDataViewer or Imaris file, and an empty
/// path for other files. Throws, and names the format, if the file has several channels, times or
/// views.
std::string find_only_view(const hdf5::Object& root);

/// Gives the image the axes, sizes, shape and type that the writer of the dataset at `path` meant.
void apply_hdf5_conventions(StoredImage& image, const hdf5::Object& root, const std::string& path);

}  // namespace voxmill

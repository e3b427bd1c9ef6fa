#pragma once

#include "formats/stored_image.h"
#include "hdf5/object.h"

// What microscopy programs mean by a dataset: ilastik, Fiji, BigDataViewer and Imaris.

namespace voxmill {

/// The dataset that holds the only image of a BigDataViewer or Imaris file. Empty for other files.
/// Throws, and names the format, if the file has several channels, times or views.
std::string find_only_view(const hdf5::Object& root);

/// Gives the image of the dataset at `path` the axes, sizes, shape and type that its program does.
void apply_hdf5_conventions(StoredImage& image, const hdf5::Object& root, const std::string& path);

}  // namespace voxmill

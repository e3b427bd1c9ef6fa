#pragma once

#include "formats/format.h"

namespace voxmill {

/// Puts the axes of a folder or a pattern before the dimensions that `image` has for one file, and
/// returns their lengths. The files are in C order over them. The names choose the axes as they do
/// for TIFF, but a detector's frames make one axis whatever their names.
std::vector<Index> add_file_axes(StoredImage& image, const std::vector<Path>& files,
                                 const OpenRequest& request);

/// Makes the lengths the last of a shape's five. Throws if they are too many or too large.
Shape shape_of_lengths(const std::vector<Index>& lengths, DType dtype);

}  // namespace voxmill

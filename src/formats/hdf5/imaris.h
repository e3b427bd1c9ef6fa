#pragma once

#include "formats/format.h"
#include "hdf5/object.h"

// An Imaris file has its voxels in /DataSet/ResolutionLevel L/TimePoint T/Channel C/Data, padded to
// whole chunks, and all else in attributes below /DataSetInfo. Further images have DataSet1 and
// DataSetInfo1, and so on.

namespace voxmill {

/// Returns 0 for a file that is not Imaris's.
Index count_imaris_images(const hdf5::Object& root);

StoredImage open_imaris(const Path& file, Index image, int level);

/// Opens the dataset at the end of `steps` alone, or returns nothing if they are not Imaris's.
std::optional<StoredImage> open_imaris_view(const hdf5::Object& root,
                                            const std::vector<std::string_view>& steps);

}  // namespace voxmill

#pragma once

#include "formats/ome_zarr/collection.h"
#include "formats/pattern/arrangement.h"
#include "formats/stored_image.h"
#include "output/convert.h"

namespace voxmill {

/// Converts every image of a plate, a well or a series, and copies its other members.
Report convert_collection(Collection collection, const Conversion& request, const RunOptions& run);

/// Converts the images of a file that holds several into a series. `first` is the first of them.
Report convert_series(const StoredImage& first, const Conversion& request, const RunOptions& run);

/// Converts the images that a pattern makes of a folder into a plate, a well or a series.
Report convert_arranged(Arrangement arrangement, const Conversion& request, const RunOptions& run);

/// The path that opens one image of a file that holds several.
Path numbered_image(const Path& input, Index number);

}  // namespace voxmill

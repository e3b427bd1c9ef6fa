#pragma once

#include "base/remark.h"
#include "formats/tiff/writing/new_file.h"
#include "formats/tiff/writing/plane_names.h"
#include "volume/sink.h"

namespace voxmill {

/// What is to be written as TIFF.
struct TiffRequest {
  Path path;  ///< The file, or with `names` the folder.
  std::vector<TiffImage> images;
  TiffStorage storage;
  /// If set, there is one image, and each of its positions along the axes that these names count
  /// becomes a file that describes itself.
  std::optional<PlaneNames> names;
};

/// Returns a sink for each level of each image, and tells in `notes` what the files cannot keep. A
/// file is complete once the sinks have been given all of its voxels.
std::vector<std::vector<SinkPtr>> make_tiff_sinks(TiffRequest request, std::vector<Remark>& notes);

/// Returns the smallest type of OME-TIFF that holds every value of `dtype`, if there is one.
std::optional<DType> ome_tiff_dtype_for(DType dtype);

}  // namespace voxmill

#pragma once

#include <functional>

#include "formats/tiff/writing/storage.h"
#include "volume/info.h"

namespace voxmill {

/// Returns OME's name for the type, or an empty one if OME lacks the type.
std::string_view ome_type_name(DType dtype);

/// Gives `append`, piece by piece, the document for a file whose pages are the planes of the images
/// in C order.
void write_ome_xml(std::span<const Info> images, const TiffStorage& storage,
                   const std::function<void(std::string_view)>& append);

/// Makes the document for images whose voxels lie elsewhere, as those of a series of OME-Zarr do.
std::string make_ome_xml_of_series(const std::vector<Info>& images);

}  // namespace voxmill

#pragma once

#include "formats/stored_image.h"
#include "volume/sink.h"

namespace voxmill {

/// Of a file's first bytes.
bool has_tiff_signature(std::string_view start);

/// `chosen` counts the images of a file from 0. Without it, the first that the file holds is read.
StoredImage open_tiff(const Path& path, std::optional<Index> chosen = {});
/// The TIFF files that an OME-XML file beside them describes.
StoredImage open_ome_companion(const Path& path, std::optional<Index> chosen = {});

/// What decides whether files may make several axes, where their names label them.
struct SeriesRequest {
  Purpose purpose = Purpose::volume;  ///< A detector's frames make one.
  std::string_view axes;              ///< Those that the user has named.
  bool has_voxel_size = false;        ///< Whether the user has given one.
  std::optional<Index> chosen;        ///< As for open_tiff.
};
StoredImage open_tiff_series(const std::vector<Path>& files, const SeriesRequest& request);
/// False if the first page rules that out. It costs much less than opening the file.
bool may_hold_several_images(const Path& path);
/// By its ending or its first bytes.
bool is_tiff(const Path& path);

/// The least type that OME-TIFF has and that holds every value of `dtype`, if there is one.
std::optional<DType> ome_tiff_dtype_for(DType dtype);

/// An uncompressed BigTIFF with OME-XML. Adds to `notes` what the format cannot keep.
SinkPtr make_ome_tiff_sink(const Path& path, const Info& info, std::string_view name,
                           std::vector<Remark>& notes);

}  // namespace voxmill

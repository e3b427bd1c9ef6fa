#pragma once

#include "formats/ome_zarr/image_statistics.h"
#include "zarr/array.h"

// Other tools edit voxels and leave attributes alone. So the quantiles that voxmill stores carry a
// stamp of the chunks that they were measured on.

namespace voxmill {

/// Makes a digest of the sizes of an array's chunks and of some of their bytes. It includes no
/// times and no names, so a copy has the same stamp. It reads a bounded amount, and over a network
/// makes a request or two for each file.
Json make_quantile_stamp(const zarr::Array& array);

/// Replaces the stored quantiles and their stamp.
void write_stamped_quantiles(Json& attributes, const Quantiles& quantiles, Json stamp);

/// Opens the array that the attributes of `root` describe: `root` itself, or its level 0.
zarr::Array described_array(const StorePtr& store, const zarr::Node& root);

/// Whether voxmill has stored the quantiles in these attributes.
bool has_quantile_stamp(const Json& attributes);

/// Whether the quantiles of `root` have a stamp that no longer matches the chunks.
bool has_stale_quantiles(const StorePtr& store, const zarr::Node& root);

/// Returns the quantiles that the image or array in `folder` stores now, or none if they are stale.
Quantiles current_quantiles(const Path& folder);

}  // namespace voxmill

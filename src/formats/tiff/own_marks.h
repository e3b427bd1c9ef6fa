#pragma once

#include "formats/name_grid.h"

// What voxmill's own TIFF files say in the tags Software and PageName, as OME-XML has no place for
// it.

namespace voxmill {

inline constexpr std::string_view own_tiff_software = "voxmill";

/// Whether the file is a TIFF that voxmill wrote.
bool is_own_tiff(const Path& file);

/// The name of a coarser level's pages, as "reduced by mean". The method decides where voxels lie.
std::string name_of_reduced_page(std::string_view method);

/// The name of the first page of a file in a folder of planes, as "t=3 z=10".
std::string name_of_plane_file(std::span<const int> axes, const Shape& position);

/// Returns the axes over which the files with such page names are in C order, but for those of
/// length 1. There are none unless the names have every combination once, and in that order.
std::vector<NamedAxis> find_marked_grid(const std::vector<std::string>& page_names);

}  // namespace voxmill

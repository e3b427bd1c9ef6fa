#pragma once

#include "zarr/node.h"

// These functions make and extend the metadata of plates and wells.

namespace voxmill {

/// The most rows or columns that a plate is given, which takes the rows to ZZ.
inline constexpr Index most_plate_lines = 702;

/// Returns "A" for 1 and "AA" for 27.
std::string row_name(Index number);
/// The inverse of `row_name`, for letters of either case. It is 0 for any other text.
Index row_number(std::string_view name);

/// Makes the group of a plate that has no wells yet. `in_version` makes it fit to be written.
zarr::Node make_plate_group(std::string_view name);
/// Makes the group of a well whose images have these keys, in the same manner.
zarr::Node make_well_group(const std::vector<std::string>& keys);

/// Lists a well of so many `fields` in a plate's member "plate", unless it is there. A new row or
/// column goes to its place in the order. If the plate has all those before its last, it gets the
/// empty ones up to the new one too. Throws if the plate spells the row or column in another way.
void list_well(Json& plate, const std::string& row, const std::string& column, Index fields);

}  // namespace voxmill

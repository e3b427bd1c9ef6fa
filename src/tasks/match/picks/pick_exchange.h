#pragma once

#include "tasks/match/picks/picking.h"

// Reading the picks of a volume from a file, and writing picks to their place.

namespace voxmill::matching {

/// Does what `read_picks` does, and keeps all else that the file says.
PickFile read_picks_of(const Path& path, const Volume& tomogram, const ExportOptions& options);

/// Writes one file, or one for each tomogram if the path has "{name}". All are checked first.
void write_lists(const Path& path, std::vector<PickList> lists, const ExportOptions& options,
                 const Context& context);

}  // namespace voxmill::matching

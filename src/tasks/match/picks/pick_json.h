#pragma once

#include "tasks/match/picks/picking.h"

// Picks as copick's JSON, which counts angstroms, and as the CryoET Data Portal's ndjson, which
// counts voxels. Both count from the first voxel's centre, and hold the matrix that turns the
// template into the tomogram.

namespace voxmill::matching {

/// Tells by its start whether a text is of one of the two formats.
bool is_json_picks(std::string_view start);

PickFile read_json_picks(std::string_view text, const Info& tomogram);

/// copick names a file USER_SESSION_OBJECT.json, and these three are taken from `path`.
std::string copick_text(const Path& path, const PickList& list, const Context& context);
std::string ndjson_text(const PickList& list);

}  // namespace voxmill::matching

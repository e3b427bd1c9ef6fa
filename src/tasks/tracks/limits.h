#pragma once

#include "base/file.h"

// A graph is held in memory, so what a file declares must stay in step with what it stores.

namespace voxmill::tracks {

/// Of the nodes, and of the edges.
inline constexpr Index most_properties = 16384;
inline constexpr Index most_axes = 64;

/// Throws if there are more than `most` of what the plural `what` names.
void check_count(Index count, Index most, std::string_view what);

/// All of a file of XML, CSV or the like, as UTF-8. Throws if it is too large.
std::string read_whole_text(const Path& path);

}  // namespace voxmill::tracks

#pragma once

#include "base/file.h"

// A graph is held in memory, so what a file declares must stay in step with what it stores.

namespace voxmill::tracks {

/// The nodes may have this many properties, and so may the edges.
inline constexpr Index most_properties = 16384;
inline constexpr Index most_axes = 64;

/// Throws if `count` exceeds `most`. `what` is the plural noun for the message.
void check_count(Index count, Index most, std::string_view what);

/// Returns a whole file of XML or CSV as UTF-8. Throws if it is too large, or is not text.
std::string read_whole_text(const Path& path);

}  // namespace voxmill::tracks

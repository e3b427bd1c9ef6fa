#include "tasks/tracks/limits.h"

#include "base/error.h"
#include "text/saved_text.h"

namespace voxmill::tracks {

void check_count(Index count, Index most, std::string_view what) {
  if (count > most)
    fail(ErrorKind::unsupported, "it has {} {}; at most {} are read.", count, what, most);
}

std::string read_whole_text(const Path& path) {
  return read_text(path, 16 * gibibyte,
                   "Give a graph as TrackMate XML or CSV in UTF-8, or as GEFF, at any size.");
}

}  // namespace voxmill::tracks

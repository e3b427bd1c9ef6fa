#include "tasks/tracks/limits.h"

#include "base/error.h"
#include "text/unicode.h"

namespace voxmill::tracks {

void check_count(Index count, Index most, std::string_view what) {
  if (count > most)
    fail(ErrorKind::unsupported, "it has {} {}; at most {} are read.", count, what, most);
}

std::string read_whole_text(const Path& path) {
  constexpr Index most_bytes = 16 * gibibyte;
  const File file = File::open(path);
  if (file.size() > most_bytes) {
    fail(ErrorKind::unsupported,
         "it has {}, and at most {} of text is read. Store so large a graph as GEFF.",
         format_bytes(file.size()), format_bytes(most_bytes));
  }
  return decode_text(file.read_start(most_bytes));
}

}  // namespace voxmill::tracks

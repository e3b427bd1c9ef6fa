#include "store/guard.h"

#include <deque>

#include "base/error.h"

namespace voxmill {
namespace {

/// Whether a link in `folder` leads into `place`. The search is breadth first and looks at 4,096
/// entries at most, so that it sees levels, wells and labels before chunks.
bool links_into(const Path& folder, const Path& place) {
  int room = 4096;
  for (std::deque<Path> waiting{folder}; !waiting.empty() && room > 0; waiting.pop_front()) {
    std::error_code error;
    for (std::filesystem::directory_iterator it(waiting.front(), error), end;
         !error && it != end && room > 0; it.increment(error), --room) {
      std::error_code ignored;
      if (it->is_symlink(ignored)) {
        if (is_within(it->path(), place)) return true;
      } else if (it->is_directory(ignored) && !equivalent(it->path(), place, ignored)) {
        waiting.push_back(it->path());
      }
    }
  }
  return false;
}

}  // namespace

bool is_link(const Path& path) {
  std::error_code ignored;
  return is_symlink(path, ignored);
}

void spare_inputs(const Path& place, const std::vector<Path>& inputs) {
  if (!is_present(place)) return;
  for (const Path& input : inputs) {
    if (!input.empty() && (is_within(input, place) || links_into(input, place))) {
      fail(ErrorKind::exists, "{}: it is the input, or holds an input. Choose another output.",
           place.native());
    }
  }
}

void require_within(const Path& path, const Path& folder) {
  if (is_within(path, folder)) return;
  fail(ErrorKind::mismatch,
       "{}: a link leads out of {} here, and nothing is written through it. Put a copy in its "
       "place.",
       path.native(), folder.native());
}

}  // namespace voxmill

#include "output/small_file.h"

#include "base/error.h"
#include "store/staging.h"

namespace voxmill {

void check_small_file(const Path& path, const FileKind& kind, bool overwrite) {
  if (!is_present(path)) return;
  if (!overwrite)
    fail(ErrorKind::exists, "{}: it exists already. Pass `overwrite` to replace it.",
         path.native());
  if (!is_file(path) || !kind.matches(File::open(path).read_start(64 * kibibyte)))
    fail(ErrorKind::exists, "{}: it is no {}, so it is not replaced. Choose another output.",
         path.native(), kind.name);
}

void publish_small_file(const Path& path, std::string_view content, const FileKind& kind,
                        bool overwrite) {
  Staging staging(path.native() + ".partial", Json::Object{{"task", kind.task}});
  write_text(staging.content(), content);
  sync_tree(staging.content());
  check_small_file(path, kind, overwrite);
  staging.publish(staging.content(), path);
}

}  // namespace voxmill

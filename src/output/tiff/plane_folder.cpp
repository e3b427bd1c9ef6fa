#include "output/tiff/plane_folder.h"

#include <sys/stat.h>

#include "base/error.h"
#include "formats/tiff/own_marks.h"
#include "formats/tiff/tiff.h"
#include "formats/tiff/writing/plane_names.h"
#include "store/guard.h"

namespace voxmill {
namespace {

bool is_mount_point(const Path& folder) {
  struct stat own{};
  struct stat above{};
  return ::stat(folder.c_str(), &own) == 0 && ::stat((folder / "..").c_str(), &above) == 0 &&
         own.st_dev != above.st_dev;
}

/// Whether a file manager has left the file behind.
bool is_desktop_litter(std::string_view name) {
  return zarr::is_incidental(name) && !zarr::is_metadata_name(name) && !name.ends_with(".partial");
}

}  // namespace

std::optional<Target> plane_folder_target(const Path& path) {
  const std::string name = path.filename();
  Path folder = parent_folder(path);
  for (Path above = folder; !above.empty() && !is_present(above); above = above.parent_path()) {
    if (PlaneNames::is_pattern(above.filename().native())) {
      fail({ErrorKind::invalid_argument, "bad_plane_names"},
           "{}: the planes go into one folder, so only the file's name may have fields, as in "
           "OUT/t{{t}}_z{{z:04}}.tif.",
           path.native());
    }
  }
  if (!PlaneNames::is_pattern(name)) return std::nullopt;
  naming(path.native(), [&] { return PlaneNames(name); });
  if (folder.filename() == "." || folder.filename() == "..")
    folder = without_trailing_slash(weakly_canonical(absolute(folder)));
  // The folder is made beside its place, and then takes that.
  const bool is_in_use = is_folder(folder) && is_within(".", folder);
  if (is_in_use || is_mount_point(folder)) {
    fail({ErrorKind::invalid_argument, "planes_need_folder"},
         "{}: the planes need a folder of their own, and this one {}. Name a new one, as in {}.",
         path.native(), is_in_use ? "is or holds the working directory" : "is a mount point",
         (path.parent_path() / "planes" / name).native());
  }
  return Target{.path = behind_link(folder),
                .format = &tiff_format,
                .stem = folder.filename(),
                .planes = name};
}

void check_plane_folder(const Target& target, bool overwrite) {
  const std::string& folder = target.path.native();
  if (!is_folder(target.path))
    fail(ErrorKind::exists, "{}: it is no folder, so it cannot hold the planes.", folder);
  std::vector<std::string> files = list_folder(target.path);
  std::erase_if(files, is_desktop_litter);
  std::ranges::sort(files);
  const PlaneNames names(target.planes);
  for (const std::string& name : files) {
    const Path file = target.path / name;
    if (names.matches(name) && !is_link(file) && is_own_tiff(file)) continue;
    fail({ErrorKind::exists, "foreign_files"},
         "{}: the planes need a folder of their own, and this one holds {}, which is no plane that "
         "voxmill wrote under such a name. Choose another folder.",
         folder, name);
  }
  if (!files.empty() && !overwrite)
    fail(ErrorKind::exists, "{}: it holds planes already. Pass `overwrite` to replace them.",
         folder);
}

}  // namespace voxmill

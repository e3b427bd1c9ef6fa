#include "api/target.h"

#include "base/error.h"
#include "formats/mrc.h"
#include "formats/tiff.h"
#include "zarr/node.h"

namespace voxmill {
namespace {

/// Whether all that a folder holds is Zarr, or what file managers leave.
bool holds_only_zarr(const Path& folder) {
  const std::vector<std::string> names = list_folder(folder);
  if (is_file(folder / ".zarray")) return true;
  const bool described = std::ranges::any_of(names, zarr::is_metadata_name);
  return std::ranges::all_of(names, [&](const std::string& name) {
    if (zarr::is_metadata_name(name) || name == ".DS_Store" || name == "Thumbs.db") return true;
    const Path member = folder / name;
    const bool chunk = name == "c" || name.find_first_not_of("c.0123456789") == std::string::npos;
    return described && (chunk || name == "OME" || name.ends_with(".partial") ||
                         (is_folder(member) &&
                          std::ranges::any_of(list_folder(member), zarr::is_metadata_name)));
  });
}

bool is_of_kind(const Path& path, OutputFormat format) {
  if (format == OutputFormat::ome_zarr) return is_folder(path) && holds_only_zarr(path);
  if (!is_file(path)) return false;
  const std::string start = File::open(path).read_start(4);
  return start.empty() ||
         (format == OutputFormat::ome_tiff ? has_tiff_signature(start) : looks_like_mrc(path));
}

}  // namespace

Target Target::of(const Path& path) {
  Target target{without_trailing_slash(path)};
  const std::string ending = to_lower(target.path.extension().native());
  if (ending == ".tif" || ending == ".tiff" || ending == ".btf") {
    target.format = OutputFormat::ome_tiff;
  } else if (ending == ".mrc" || ending == ".mrcs" || ending == ".rec" || ending == ".map") {
    target.format = OutputFormat::mrc;
  } else if (ending != ".zarr") {
    fail(ErrorKind::invalid_argument, "{}: the ending must say what to write: .zarr, .tif or .mrc.",
         path.native());
  }
  if (path.native().find("://") != std::string::npos) {
    fail(ErrorKind::unsupported, "{}: only local files are written.", path.native());
  }
  const Path stem = target.path.stem();
  target.stem = to_lower(stem.extension().native()) == ".ome" ? stem.stem() : stem;
  return target;
}

void Target::check(bool overwrite, const std::vector<Path>& inputs) const {
  for (const Path& place : {path, staging_folder()}) {
    if (!is_present(place)) continue;
    for (const Path& input : inputs) {
      if (is_within(input, place) || (place == path && is_within(place, input))) {
        fail(ErrorKind::exists,
             "{}: it is the input, or holds it or is a part of it. Choose another output.",
             place.native());
      }
    }
  }
  if (!is_present(path)) return;
  if (!overwrite) {
    fail(ErrorKind::exists, "{}: it exists already. Pass --overwrite to replace it.",
         path.native());
  }
  if (!naming(path.native(), [&] { return is_of_kind(path, format); })) {
    fail(ErrorKind::exists,
         "{}: it {}, so it is not replaced. Remove it yourself, or choose another output.",
         path.native(),
         is_folder(path) ? "is a folder that holds other files" : "is a file of another kind");
  }
}

}  // namespace voxmill

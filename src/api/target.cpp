#include "api/target.h"

#include "base/error.h"
#include "formats/mrc.h"
#include "formats/multiscale.h"
#include "formats/tiff.h"
#include "zarr/node.h"

namespace voxmill {
namespace {

std::vector<std::string> level_names(const Path& folder) {
  std::vector<std::string> names;
  try {
    const auto node = zarr::read_node(*open_folder_store(folder), "");
    const auto multiscale = node ? parse_multiscale(*node) : std::nullopt;
    for (const Dataset& dataset : multiscale.value_or(Multiscale{}).datasets)
      names.push_back(dataset.path.substr(0, dataset.path.find('/')));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // A damaged image can be replaced, if its levels have the usual names.
  }
  return names;
}

/// Something in a folder that is no part of one image's levels, and that no file manager left.
std::optional<Path> find_stranger(const Path& folder, bool within_image = false) {
  const std::vector<std::string> names = list_folder(folder);
  const std::vector<std::string> levels = level_names(folder);
  const bool described = std::ranges::any_of(names, zarr::is_metadata_name);
  for (const std::string& name : names) {
    if (zarr::is_metadata_name(name) || name == ".DS_Store" || name == "Thumbs.db") continue;
    const bool numbered = name.find_first_not_of("c.0123456789") == std::string::npos;
    const bool known = numbered || name == "OME" || name.ends_with(".partial") ||
                       std::ranges::count(levels, name) > 0;
    if (!known || !described) return folder / name;
    // bioformats2raw numbers its images.
    if (numbered && !within_image && is_folder(folder / name) &&
        !level_names(folder / name).empty()) {
      if (auto stranger = find_stranger(folder / name, true)) return stranger;
    }
  }
  return std::nullopt;
}

bool is_of_kind(const Path& path, OutputFormat format) {
  if (format == OutputFormat::ome_zarr) return is_folder(path);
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
  // A link stays, and what it leads to is replaced: it may be there to put the output on another
  // disk.
  if (std::error_code error; is_symlink(target.path, error) && exists(target.path, error))
    target.path = canonical(target.path);
  target.stem = to_lower(stem.extension().native()) == ".ome" ? stem.stem() : stem;
  return target;
}

void Target::check(bool overwrite, const std::vector<Path>& inputs) const {
  for (const Path& input : inputs) {
    std::error_code ignored;
    if (format == OutputFormat::ome_tiff && equivalent(input, parent_folder(path), ignored)) {
      fail(ErrorKind::exists,
           "{}: it would become one of the input's planes. Choose another folder.", path.native());
    }
  }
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
         path.native(), is_folder(path) ? "is a folder" : "is a file of another kind");
  }
  if (const auto stranger = is_folder(path) ? find_stranger(path) : std::nullopt) {
    fail(ErrorKind::exists,
         "{}: it holds other files than an image's levels, such as {}, so it is not replaced. "
         "Remove it yourself, or choose another output.",
         path.native(), stranger->lexically_relative(path).native());
  }
}

}  // namespace voxmill

#include "output/target.h"

#include "base/error.h"
#include "base/fingerprint.h"
#include "formats/ome_zarr/multiscale.h"
#include "formats/table.h"
#include "formats/tiff/tiff.h"
#include "output/foreign_files.h"
#include "output/tiff/plane_folder.h"
#include "store/guard.h"
#include "store/remote/remote.h"
#include "store/staging.h"
#include "store/zip.h"

namespace voxmill {
namespace {

Path without_ome(const Path& stem) {
  return to_lower(stem.extension().native()) == ".ome" ? stem.stem() : stem;
}

/// The image whose group `labels` is to hold `path`, if any.
Path image_to_label(const Path& path) {
  const Path above = std::filesystem::absolute(path).lexically_normal().parent_path();
  if (above.filename() != "labels") return {};
  const auto node = zarr::readable_node(*open_store(above.parent_path()), "");
  if (!node || ome_attributes(*node)["multiscales"].is_null()) return {};
  const Path given = parent_folder(path);
  return given.filename() == "labels" ? parent_folder(given) : above.parent_path();
}

bool is_of_kind(const Target& target) {
  const bool is_empty_file = is_file(target.path) && File::open(target.path).size() == 0;
  return (is_empty_file && !target.is_zarr()) || target.format->writer.may_replace(target.path);
}

/// Some servers list folders that have been emptied.
bool holds_objects(const Store& store, const std::string& key) {
  return store.has(key) || std::ranges::any_of(store.list(key), [&](const std::string& name) {
           return holds_objects(store, join_key(key, name));
         });
}

void check_remote(const Target& target) {
  const StorePtr store = open_remote_store(target.path);
  if (!store->can_list()) {
    fail(ErrorKind::io,
         "{}: S3 denies listing it, so what it holds could be overwritten. Ask for s3:ListBucket.",
         target.path.native());
  }
  if (!holds_objects(*store, "")) return;
  if (!store->has("zarr.json") && !store->has(".zattrs") &&
      read_unfinished(*open_remote_store(target.staging_folder())))
    return;
  fail(ErrorKind::exists,
       "{}: it exists already, and S3 cannot replace it in one step. Remove it yourself, or choose "
       "another output.",
       target.path.native());
}

}  // namespace

Path behind_link(const Path& output) {
  std::error_code ignored;
  return is_link(output) && exists(output, ignored) ? canonical(output) : output;
}

bool Target::is_ome_tiff() const {
  return format->name == tiff_format.name && planes.empty() &&
         without_ome(path.stem()) != path.stem();
}

void Target::require_fit_for_parts() const {
  if (is_one_file())
    fail(ErrorKind::invalid_argument,
         "{}: {} is not written in parts. Write a .zarr, and convert that.", path.native(),
         planes.empty() ? "a single file" : "a folder of planes");
}

std::string_view Target::usual_version() const {
  return in_plate && in_plate->version == "0.4" ? "0.4" : "0.5";
}

Path Target::staging_folder() const {
  if (is_url(path)) return path / remote_journal;
  return labelled.empty() ? Path(path.native() + ".partial") : labelled / "labels.partial";
}

Path Target::content() const {
  return is_url(path) ? path : Staging::content_of(staging_folder());
}

Target Target::of(const Path& path, bool label) {
  check_url(path);
  Target target{without_trailing_slash(path)};
  const std::string ending = to_lower(target.path.extension().native());
  if (path.native().find("://") != std::string::npos) {
    if (!to_lower(path.native()).starts_with("s3://") || ending != ".zarr" ||
        std::ranges::count(target.path.native(), '/') < 3)
      fail(ErrorKind::unsupported, "{}: beside local files, only s3://BUCKET/NAME.zarr is written.",
           path.native());
    target.stem = without_ome(target.path.stem());
    return target;
  }
  if (!archive_of(parent_folder(target.path)).empty()) require_folder(target.path);
  const Format* const named = format_of_output(target.path);
  if (named != nullptr && named->name == tiff_format.name) {
    if (auto folder = plane_folder_target(target.path)) return std::move(*folder);
  }
  if (named == nullptr || (label && ending == ".zarr"))
    target.labelled = image_to_label(target.path);
  if (!target.labelled.empty()) {
    target.stem = target.path.filename();
    if (zarr::is_incidental(target.stem) || target.stem.starts_with('.') ||
        valid_utf8(target.stem) != target.stem)
      fail(ErrorKind::invalid_argument, "{}: labels cannot have this name.", path.native());
    return target;
  }
  if (named == nullptr) target.in_plate = PlatePlace::of(target.path);
  if (const auto& place = target.in_plate) {
    target.stem =
        join_key(join_key(place->row, place->column), place->field.empty() ? "0" : place->field);
    target.path = behind_link(target.path);
    return target;
  }
  if (named == nullptr) {
    fail(ErrorKind::invalid_argument, "{}: the ending must say what to write: {}.{}", path.native(),
         list_output_endings(),
         zarr::ancestors_of(target.path, 3).empty()
             ? ""
             : " OME-Zarr can take labels, as IMAGE/labels/NAME. A plate can take a well, as "
               "PLATE/A/1, and an image, as PLATE/A/1/0.");
  }
  target.format = named;
  target.zipped = named->writer.is_archive;
  Path stem = target.path.stem();
  if (target.zipped && stem.extension() == ".zarr") stem = stem.stem();
  target.path = behind_link(target.path);
  target.stem = without_ome(stem);
  return target;
}

void Target::check(bool overwrite, const std::vector<Path>& inputs, const Path& copied) const {
  if (is_url(path)) {
    check_remote(*this);
    return;
  }
  for (const Path& input : inputs) {
    std::error_code ignored;
    if (format->open_series != nullptr && planes.empty() &&
        equivalent(input, parent_folder(path), ignored)) {
      fail(ErrorKind::exists,
           "{}: it would become one of the input's planes. Choose another folder.", path.native());
    }
  }
  for (const Path& place : {path, staging_folder()}) spare_inputs(place, inputs);
  if (!is_present(path)) return;
  if (!planes.empty()) {
    check_plane_folder(*this, overwrite);
    return;
  }
  for (const Path& input : inputs) {
    if (labelled.empty() && is_folder(input) && is_within(path, input))
      fail(ErrorKind::exists, "{}: it is a part of the input. Choose another output.",
           path.native());
  }
  if (!overwrite) {
    fail(ErrorKind::exists, "{}: it exists already. Pass `overwrite` to replace it.",
         path.native());
  }
  if (!naming(path.native(), [&] { return is_of_kind(*this); })) {
    fail(ErrorKind::exists,
         "{}: it {}, so it is not replaced. Remove it yourself, or choose another output.",
         path.native(), is_folder(path) ? "is a folder" : "is a file of another kind");
  }
  if (!is_zarr()) return;
  const StorePtr model = copied.empty() ? nullptr : open_store(copied);
  if (const auto foreign = find_foreign_member(*open_store(path), "", model.get(), is_plate)) {
    fail({ErrorKind::exists, "foreign_files"},
         "{}: it holds other files than an image's levels, such as {}, so it is not replaced. "
         "Remove it yourself, or choose another output.",
         path.native(), *foreign);
  }
}

}  // namespace voxmill

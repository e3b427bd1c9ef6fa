#include "output/plate/plate_place.h"

#include "base/bytes.h"
#include "base/error.h"
#include "formats/ome_zarr/collection.h"
#include "formats/ome_zarr/multiscale.h"
#include "formats/ome_zarr/plate.h"
#include "store/lock.h"

namespace voxmill {
namespace {

/// Holds a plate's lock, and leaves no file behind.
class PlateTurn {
 public:
  explicit PlateTurn(const Path& plate) : file_(plate / "lock.partial"), lock_(file_) {}
  PlateTurn(const PlateTurn&) = delete;
  PlateTurn& operator=(const PlateTurn&) = delete;
  ~PlateTurn() {
    std::error_code ignored;
    std::filesystem::remove(file_, ignored);
  }

 private:
  Path file_;
  Lock lock_;
};

bool has_only_letters_and_digits(const std::string& name) {
  return !name.empty() && std::ranges::all_of(name, [](unsigned char c) {
    return c < 0x80 && std::isalnum(c) != 0;
  });
}

bool lists_name(const Json& lines, const std::string& name) {
  return std::ranges::any_of(lines.items(),
                             [&](const Json& line) { return line["name"].string_or("") == name; });
}

std::string version_of_plate(const zarr::Node& plate) {
  if (plate.format == 2) return "0.4";
  return ome_attributes(plate)["version"].string_or("0.5");
}

/// Other processes may be making the first wells of the plate at this moment.
bool may_become_plate(const Path& folder) {
  if (to_lower(folder.extension().native()) != ".zarr") return false;
  return !is_present(folder) ||
         (is_folder(folder) &&
          std::ranges::all_of(list_folder(folder), [](const std::string& name) {
            return zarr::is_incidental(name) || row_number(name) > 0;
          }));
}

/// `below` has the row, the column and perhaps the field.
std::optional<PlatePlace> place_in(const Path& folder, const std::vector<std::string>& below) {
  if (!std::ranges::all_of(below, has_only_letters_and_digits)) return std::nullopt;
  PlatePlace place{folder, below[0], below[1], below.size() > 2 ? below[2] : ""};
  const auto node =
      is_folder(folder) ? zarr::readable_node(*open_folder_store(folder), "") : std::nullopt;
  const Json plate = node ? ome_attributes(*node)["plate"] : Json();
  if (node ? !plate.is_object() : !may_become_plate(folder)) return std::nullopt;
  // Other names are those of groups beside the rows and fields, such as tables.
  if ((row_number(place.row) == 0 && !lists_name(plate["rows"], place.row)) ||
      (to_integer(place.column).value_or(0) < 1 && !lists_name(plate["columns"], place.column)) ||
      place.field == "labels" || place.field == "tables")
    return std::nullopt;
  if (node) place.version = version_of_plate(*node);
  return place;
}

/// Returns the plate's group as it is now, or a new one.
zarr::Node read_plate(const PlatePlace& place, std::string_view version) {
  auto node = zarr::read_node(*open_folder_store(place.plate), "");
  if (!node) {
    const Path stem = place.plate.stem();
    return in_version(make_plate_group((stem.extension() == ".ome" ? stem.stem() : stem).native()),
                      version);
  }
  if (!ome_attributes(std::as_const(*node))["plate"].is_object())
    fail(ErrorKind::mismatch, "it is no longer a plate.");
  if (version_of_plate(*node) != version) {
    fail({ErrorKind::mismatch, "other_version", "ome_version"},
         "the plate is OME-Zarr {}, so it cannot take an image of version {}.",
         version_of_plate(*node), version);
  }
  return std::move(*node);
}

/// Returns the well's group as it is now, or a new one.
zarr::Node read_well(const PlatePlace& place, std::string_view version) {
  const std::string key = join_key(place.row, place.column);
  const auto node = zarr::read_node(*open_folder_store(place.plate), key);
  if (node && ome_attributes(*node)["well"]["images"].is_array()) return *node;
  if (node && (node->is_array || !ome_attributes(*node)["multiscales"].is_null()))
    fail(ErrorKind::mismatch, "{} is no well, so it cannot take a field.", key);
  zarr::Node well = in_version(make_well_group({}), version);
  if (node) copy_unknown_attributes(*node, well);
  return well;
}

/// Adds the keys of the groups and arrays below `key`.
void add_keys_below(const Store& store, const std::string& key, std::vector<std::string>& keys) {
  for (const std::string& name : store.list(key)) {
    const std::string member = join_key(key, name);
    if (zarr::is_incidental(name) || store.has(member)) continue;
    const auto node = zarr::readable_node(store, member);
    if (node) keys.push_back(member);
    if (node && !node->is_array) add_keys_below(store, member, keys);
  }
}

/// Returns the entry of a list whose member `key` has this value, or else null.
const Json* find_entry_with(const Json& list, std::string_view key, const Json& value) {
  const auto found =
      std::ranges::find_if(list.items(), [&](const Json& entry) { return entry[key] == value; });
  return found == list.items().end() ? nullptr : &*found;
}

/// Each image of a plate with acquisitions must name one of them. An image keeps that of the one
/// which it replaces, and a new one gets the last.
void assign_acquisitions(Json& images, const Json& old_images, Json& plate, const PlatePlace& place,
                         const Context& context) {
  const Json acquisitions = plate["acquisitions"];
  for (std::size_t i = 0; i < images.items().size(); ++i) {
    Json& image = images.element(i);
    if (!place.field.empty() && image["path"] != Json(place.field)) continue;
    if (acquisitions.items().empty()) {
      if (place.field.empty()) image.erase("acquisition");
      continue;
    }
    const Json* const old = find_entry_with(old_images, "path", image["path"]);
    if (image["acquisition"].is_null() && old != nullptr)
      image.member("acquisition") = (*old)["acquisition"];
    if (find_entry_with(acquisitions, "id", image["acquisition"]) != nullptr) continue;
    image.member("acquisition") = acquisitions.items().back()["id"];
    if (acquisitions.items().size() > 1) {
      context.warn("last_acquisition",
                   "the plate has {} acquisitions, and the new image is listed under the last.",
                   acquisitions.items().size());
    }
  }
  for (std::size_t i = 0; i < acquisitions.items().size(); ++i) {
    Json& acquisition = plate.member("acquisitions").element(i);
    const Index count = std::ranges::count_if(images.items(), [&](const Json& image) {
      return image["acquisition"] == acquisition["id"];
    });
    const Json& most = acquisition["maximumfieldcount"];
    if (most.is_integer() && most.integer("") < count)
      acquisition.member("maximumfieldcount") = count;
  }
}

/// Saves a group that may be new. In version 2 its attributes come first, so that no other writer
/// finds a plate without them.
void save_group(const Path& folder, const zarr::Node& group,
                const std::vector<std::string>& changed, std::size_t most_above) {
  const StorePtr store = open_folder_store(folder);
  if (group.format == 2 && !store->has(".zgroup")) {
    store->put_durably(".zattrs", bytes_of(group.attributes.dump()));
    store->put_durably(".zgroup", bytes_of(zarr::make_group(2, {}).document.dump()));
  }
  zarr::update_node(folder, group, changed, most_above);
}

}  // namespace

std::optional<PlatePlace> PlatePlace::of(const Path& path) {
  const bool is_long_enough = std::ranges::distance(path.lexically_normal().relative_path()) > 3;
  Path above = (is_long_enough ? path : std::filesystem::absolute(path)).lexically_normal();
  std::vector<std::string> below;
  while (below.size() < 3 && above.has_relative_path()) {
    below.insert(below.begin(), above.filename());
    above = above.parent_path();
    if (below.size() < 2) continue;
    if (auto place = place_in(above, below)) return place;
  }
  return std::nullopt;
}

void PlatePlace::check(std::string_view own_version) const {
  naming(plate.native(), [&] {
    zarr::Node group = read_plate(*this, own_version);
    list_well(ome_attributes(group).member("plate"), row, column, 1);
    if (!field.empty()) read_well(*this, own_version);
  });
}

void PlatePlace::fill(std::string_view own_version, const Context& context,
                      const std::function<void()>& move) const {
  const PlateTurn turn(plate);
  check(own_version);
  const std::string well_key = join_key(row, column);
  const StorePtr well_store = open_folder_store(plate / well_key);
  const zarr::Node old = zarr::readable_node(*well_store, "").value_or(zarr::Node{});
  // Consolidated metadata loses the nodes that were here, and gains the new ones.
  std::vector<std::string> changed;
  if (!field.empty()) changed.push_back(field);
  add_keys_below(*well_store, field, changed);
  move();
  add_keys_below(*well_store, field, changed);

  zarr::Node group = read_plate(*this, own_version);
  zarr::Node well = read_well(*this, own_version);
  Json& listing = ome_attributes(group).member("plate");
  Json& images = ome_attributes(well).member("well").member("images");
  if (!field.empty() && find_entry_with(images, "path", field) == nullptr) {
    Json::Array all = images.items();
    const auto is_later = [&](const Json& image) {
      return natural_less(field, image["path"].string_or(""));
    };
    all.insert(std::ranges::find_if(all, is_later), Json::Object{{"path", field}});
    images = std::move(all);
  }
  assign_acquisitions(images, ome_attributes(old)["well"]["images"], listing, *this, context);
  list_well(listing, row, column, std::ssize(images.items()));

  // The plate comes last, so that all which it lists is there.
  if (!zarr::read_node(*open_folder_store(plate), row))
    save_group(plate / row, zarr::make_group(group.format, Json::Object{}), {}, 0);
  save_group(plate / well_key, well, changed, 1);
  for (std::string& key : changed) key = join_key(well_key, key);
  changed.insert(changed.end(), {row, well_key});
  save_group(plate, group, changed, 64);
}

void PlatePlace::remove_empty_folders() const {
  for (const Path& folder : {plate / row / column, plate / row, plate}) {
    std::error_code unless_empty;
    if (is_directory(symlink_status(folder, unless_empty)))
      std::filesystem::remove(folder, unless_empty);
  }
}

}  // namespace voxmill

#include "formats/ome_zarr/collection.h"

#include <set>

#include "base/error.h"
#include "base/json/large.h"
#include "formats/ome_zarr/multiscale.h"
#include "store/zip.h"

namespace voxmill {
namespace {

constexpr std::array<std::string_view, 5> group_keys{"plate", "well", "labels", "series",
                                                     "bioformats2raw.layout"};
constexpr std::array<std::string_view, 4> image_keys{"ome", "multiscales", "omero", "image-label"};

/// This limit holds for the wells of a plate, the images of a well or a series, and the labels of
/// an image.
constexpr std::size_t most_members = 100'000;

std::string key_of(const Json& entry, std::string_view what) {
  return parse_key(entry.is_object() ? entry["path"] : entry, what);
}

std::vector<std::string> keys_of(const Json& list, std::string_view what) {
  std::vector<std::string> keys;
  std::set<std::string> seen;
  if (list.items().size() > most_members)
    fail(ErrorKind::unsupported, "it lists {} {}s; at most {} are read.", list.items().size(), what,
         most_members);
  for (const Json& entry : list.array(fmt::format("the list of {}s", what))) {
    std::string key = key_of(entry, what);
    if (seen.insert(key).second) keys.push_back(std::move(key));
  }
  return keys;
}

void add_well(Collection& collection, const std::string& key, const zarr::Node& node) {
  const auto images = keys_of(ome_attributes(node)["well"]["images"], "image");
  for (const std::string& image : images) collection.images.push_back({join_key(key, image)});
}

void add_wells(Collection& plate, const Json& wells) {
  std::set<std::string> rows;
  for (const std::string& key : keys_of(wells, "well")) {
    try {
      naming(plate.store->name(key), [&] {
        const std::string row = Path(key).parent_path();
        if (!row.empty() && rows.insert(row).second) {
          const auto node = zarr::read_node(*plate.store, row);
          plate.groups.push_back({row, node.value_or(zarr::Node{})});
        }
        auto node = zarr::read_node(*plate.store, key);
        if (!node) fail(ErrorKind::not_found, "the plate lists this well, but it is not there.");
        if (ome_attributes(*node)["well"].is_null())
          fail(ErrorKind::corrupt, "the plate lists this well, but it has no metadata of one.");
        add_well(plate, key, *node);
        plate.groups.push_back({key, std::move(*node)});
      });
    } catch (const Error& error) {
      plate.images.push_back({key, error.what()});
    }
  }
}

void add_series(Collection& series, const std::optional<zarr::Node>& about) {
  if (about && !ome_attributes(*about)["series"].items().empty()) {
    for (std::string& key : keys_of(ome_attributes(*about)["series"], "image"))
      series.images.push_back({std::move(key)});
    return;
  }
  std::vector<std::string> names = series.store->list("");
  while (!series.store->can_list() &&
         zarr::read_node(*series.store, fmt::to_string(names.size()))) {
    if (names.size() == most_members)
      fail(ErrorKind::unsupported, "the series has more than {} images.", most_members);
    names.push_back(fmt::to_string(names.size()));
  }
  std::ranges::sort(names, natural_less);
  for (std::string& name : names) {
    if (name.find_first_not_of("0123456789") == std::string::npos && !series.store->has(name))
      series.images.push_back({std::move(name)});
  }
}

/// Removes `key` from the list, and returns whether the list is empty now.
bool erase_entry(Json& list, const std::string& folder, const std::string& key) {
  Json::Array kept = list.items();
  std::erase_if(kept,
                [&](const Json& entry) { return join_key(folder, key_of(entry, "")) == key; });
  list = std::move(kept);
  return list.items().empty();
}

}  // namespace

void Collection::remove(const std::string& key) {
  std::optional<std::string> emptied;
  for (Group& group : groups) {
    Json& ome = ome_attributes(group.node);
    if (ome["plate"].is_object()) erase_entry(ome.member("plate").member("wells"), "", key);
    if (ome["series"].is_array()) erase_entry(ome.member("series"), "", key);
    if (ome["well"].is_object() && erase_entry(ome.member("well").member("images"), group.key, key))
      emptied = group.key;
  }
  if (!emptied || emptied->empty()) return;
  std::erase_if(groups, [&](const Group& group) { return group.key == emptied; });
  remove(*emptied);
}

std::optional<Collection> find_collection(const Path& given) {
  const bool metadata = zarr::is_metadata_name(given.filename().native());
  const Path path = metadata ? parent_folder(given) : without_trailing_slash(given);
  if (!can_be_store(path)) return std::nullopt;
  return naming(path.native(), [&]() -> std::optional<Collection> {
    Collection collection{.path = path, .store = open_store(path)};
    const auto root = zarr::read_node(*collection.store, "");
    if (!root || root->is_array) return std::nullopt;
    const Json& ome = ome_attributes(*root);
    if (!ome["multiscales"].is_null()) return std::nullopt;
    collection.groups.push_back({"", *root});
    const bool is_series = !ome["bioformats2raw.layout"].is_null();
    const auto about = is_series ? zarr::read_node(*collection.store, "OME") : std::nullopt;
    if (about) collection.groups.push_back({"OME", *about});
    if (!ome["plate"].is_null()) {
      collection.kind = "plate";
      add_wells(collection, ome["plate"]["wells"]);
    } else if (!ome["well"].is_null()) {
      collection.kind = "well";
      add_well(collection, "", *root);
    } else if (is_series) {
      collection.kind = "series";
      add_series(collection, about);
    } else {
      return std::nullopt;
    }
    if (collection.images.empty())
      fail(ErrorKind::corrupt, "the {} has no image.", collection.kind);
    return collection;
  });
}

std::vector<std::string> list_labels(const Path& image) {
  const StorePtr store = open_store(image);
  std::vector<std::string> names = store->list("labels");
  if (names.empty() && store->can_list()) return names;
  std::ranges::sort(names, natural_less);
  return naming(store->name("labels"), [&] {
    const zarr::Node group = zarr::read_node(*store, "labels").value_or(zarr::Node{});
    const Json& listed = ome_attributes(group)["labels"];
    auto keys = listed.is_null() ? std::vector<std::string>() : keys_of(listed, "label");
    const std::set<std::string> known(keys.begin(), keys.end());
    for (const std::string& name : names) {
      const std::string key = join_key("labels", name);
      if (known.contains(name) || store->has(key)) continue;
      const auto node = zarr::read_node(*store, key);
      if (node && !ome_attributes(*node)["multiscales"].is_null()) keys.push_back(name);
    }
    return keys;
  });
}

void copy_unknown_attributes(const zarr::Node& from, zarr::Node& to) {
  const bool wrapped = from.attributes["ome"].is_object();
  const auto copy_from = [](const Json& source, Json& target, bool is_ome) {
    const JsonIndex given(source);
    const JsonIndex own(target);
    Json::Object added;
    for (const auto& [key, value] : source.object("the attributes")) {
      const bool is_version = key == "version" && value.string_or("").starts_with("0.");
      const bool known = std::ranges::count(image_keys, key) > 0 ||
                         (is_ome && (is_version || std::ranges::count(group_keys, key) > 0));
      if (!known && &given[key] == &value && own[key].is_null()) added.emplace_back(key, value);
    }
    if (added.empty()) return;
    Json::Object all = target.is_object() ? target.object("") : Json::Object();
    std::erase_if(all, [&](const auto& member) {
      return member.second.is_null() && !given[member.first].is_null();
    });
    std::ranges::move(added, std::back_inserter(all));
    target = std::move(all);
  };
  copy_from(from.attributes, to.attributes, !wrapped);
  if (wrapped) copy_from(from.attributes["ome"], ome_attributes(to), true);
}

zarr::Node in_version(const zarr::Node& group, std::string_view version) {
  Json ome = Json::Object{};
  for (const std::string_view key : group_keys) {
    const Json& value = ome_attributes(group)[key];
    if (value.is_null()) continue;
    if (version != "0.4") ome.member("version") = version;
    Json& own = ome.member(key) = key == "bioformats2raw.layout" ? Json(3) : value;
    if (own.is_object()) own.member("version") = version;
  }
  const bool bare = version == "0.4" || ome.object("").empty();
  zarr::Node result =
      zarr::make_group(version == "0.4" ? 2 : 3, bare ? ome : Json(Json::Object{{"ome", ome}}));
  copy_unknown_attributes(group, result);
  return result;
}

}  // namespace voxmill

#include "output/foreign_files.h"

#include "base/error.h"
#include "formats/ome_zarr/multiscale.h"
#include "store/guard.h"
#include "zarr/contents.h"

namespace voxmill {
namespace {

/// Whether `name` is a level, or a group above one.
bool leads_to_level(const zarr::Node& group, const std::string& name) {
  const Json::Array& pyramids = ome_attributes(group)["multiscales"].items();
  return !pyramids.empty() &&
         std::ranges::any_of(pyramids[0]["datasets"].items(), [&](const Json& level) {
           return (level["path"].string_or("") + "/").starts_with(name + "/");
         });
}

bool comes_back(const Store* copied, const std::string& key) {
  return copied != nullptr && (copied->has(key) || !copied->list(key).empty());
}

/// The member at `key` unless it is copied anew, or else a file in it that the copy will lack.
std::optional<std::string> find_in_copy(const Store& store, const std::string& key,
                                        const Store* copied) {
  if (!comes_back(copied, key)) return key;
  if (store.has(key) || is_link(store.name(key))) return std::nullopt;
  return find_stranger(store, key, copied);
}

/// Something in the level `name` of the image at `key`, or beside the levels of a group above it.
std::optional<std::string> find_among_levels(const Store& store, const std::string& key,
                                             const zarr::Node& image, const std::string& name,
                                             const Store* copied) {
  const std::string own = join_key(key, name);
  if (is_link(store.name(own))) return std::nullopt;  // what it leads to stays
  const auto node = node_at(store, own);
  if (node && node->is_array) return zarr::find_foreign_file(store, own);
  const auto leads_on = [&](const std::string& member) {
    return leads_to_level(image, join_key(name, member));
  };
  const std::vector<std::string> members = store.list(own);
  if (!node && std::ranges::none_of(members, leads_on)) return zarr::find_foreign_file(store, own);
  for (const std::string& member : members) {
    if (leads_on(member)) {
      if (auto stranger = find_among_levels(store, key, image, join_key(name, member), copied))
        return stranger;
    } else if (!zarr::is_incidental(member)) {
      if (auto stranger = find_in_copy(store, join_key(own, member), copied)) return stranger;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<zarr::Node> node_at(const Store& store, const std::string& key) {
  try {
    return zarr::read_node(store, key);
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool is_numbered(std::string_view name) {
  return name.find_first_not_of("c.0123456789") == std::string_view::npos;
}

std::optional<std::string> find_stranger(const Store& store, const std::string& key,
                                         const Store* copied) {
  const auto own = node_at(store, key);
  if (own && own->is_array) return zarr::find_foreign_file(store, key, copied);
  const std::vector<std::string> names = store.list(key);
  const zarr::Node group = own.value_or(zarr::Node{});
  const bool described = std::ranges::any_of(names, zarr::is_metadata_name);
  for (const std::string& name : names) {
    std::string member = join_key(key, name);
    if (zarr::is_incidental(name) && (described || !name.ends_with(".partial"))) continue;
    if (described && key.empty() && name == "OME") {
      for (const std::string& file : store.list(member)) {
        if (zarr::is_incidental(file) || file == "METADATA.ome.xml") continue;
        if (auto stranger = find_in_copy(store, join_key(member, file), copied)) return stranger;
      }
      continue;
    }
    if (leads_to_level(group, name)) {
      if (auto stranger = find_among_levels(store, key, group, name, copied)) return stranger;
      continue;
    }
    const bool numbered = is_numbered(name);
    const bool returns = comes_back(copied, member);
    if (!(returns || numbered) || !(described || (returns && !key.empty()))) return member;
    if (store.has(member)) {
      if (own && !returns) return member;  // a group has no chunks
      continue;
    }
    const auto node = node_at(store, member);
    if (node ? node->is_array : numbered && !returns) {
      // An array that sound metadata does not list as a level is the user's own.
      if (node && own && !returns) return member;
      if (auto stranger = zarr::find_foreign_file(store, member, copied)) return stranger;
      continue;
    }
    if (auto stranger = find_stranger(store, member, copied)) return stranger;
  }
  return std::nullopt;
}

}  // namespace voxmill

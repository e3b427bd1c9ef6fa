#include "output/foreign_files.h"

#include "formats/ome_zarr/multiscale.h"
#include "store/guard.h"
#include "zarr/contents.h"

namespace voxmill {
namespace {

/// Whether `name` is the path of one of the group's levels, or of a folder above one.
bool leads_to_level(const zarr::Node& group, const std::string& name) {
  const Json::Array& pyramids = ome_attributes(group)["multiscales"].items();
  return !pyramids.empty() &&
         std::ranges::any_of(pyramids[0]["datasets"].items(), [&](const Json& level) {
           return (level["path"].string_or("") + "/").starts_with(name + "/");
         });
}

bool is_row_of(const zarr::Node& plate, const std::string& name) {
  return std::ranges::any_of(ome_attributes(plate)["plate"]["rows"].items(),
                             [&](const Json& row) { return row["name"].string_or("") == name; });
}

/// Whether a name has only the characters of chunks' keys and of the usual paths of levels.
bool is_numbered(std::string_view name) {
  return name.find_first_not_of("c.0123456789") == std::string_view::npos;
}

/// Whether the new output will have `key` too, because the input that is copied has it.
bool is_copied_again(const Store* copied, const std::string& key) {
  return copied != nullptr && (copied->has(key) || !copied->list(key).empty());
}

/// Returns `key` if the new output will lack that member, or else a file in it that the new one
/// will lack.
std::optional<std::string> find_in_copy(const Store& store, const std::string& key,
                                        const Store* copied) {
  if (!is_copied_again(copied, key)) return key;
  if (store.has(key) || is_link(store.name(key))) return std::nullopt;
  return find_foreign_member(store, key, copied);
}

/// Finds a foreign file in the level `name` of the image at `key`. If `name` is a folder above
/// levels, it also looks beside them.
std::optional<std::string> find_among_levels(const Store& store, const std::string& key,
                                             const zarr::Node& image, const std::string& name,
                                             const Store* copied) {
  const std::string own = join_key(key, name);
  if (is_link(store.name(own))) return std::nullopt;  // Only the link would be removed.
  const auto node = zarr::readable_node(store, own);
  if (node && node->is_array) return zarr::find_foreign_file(store, own);
  const auto leads_on = [&](const std::string& member) {
    return leads_to_level(image, join_key(name, member));
  };
  const std::vector<std::string> members = store.list(own);
  if (!node && std::ranges::none_of(members, leads_on)) return zarr::find_foreign_file(store, own);
  for (const std::string& member : members) {
    if (leads_on(member)) {
      if (auto foreign = find_among_levels(store, key, image, join_key(name, member), copied))
        return foreign;
    } else if (!zarr::is_incidental(member)) {
      if (auto foreign = find_in_copy(store, join_key(own, member), copied)) return foreign;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> find_foreign_member(const Store& store, const std::string& key,
                                               const Store* copied, bool is_plate) {
  const auto own = zarr::readable_node(store, key);
  if (own && own->is_array) return zarr::find_foreign_file(store, key, copied);
  const std::vector<std::string> names = store.list(key);
  const zarr::Node group = own.value_or(zarr::Node{});
  const bool has_metadata = std::ranges::any_of(names, zarr::is_metadata_name);
  for (const std::string& name : names) {
    std::string member = join_key(key, name);
    if (zarr::is_incidental(name) && (has_metadata || !name.ends_with(".partial"))) continue;
    if (has_metadata && key.empty() && name == "OME") {
      for (const std::string& file : store.list(member)) {
        if (zarr::is_incidental(file) || file == "METADATA.ome.xml") continue;
        if (auto foreign = find_in_copy(store, join_key(member, file), copied)) return foreign;
      }
      continue;
    }
    if (leads_to_level(group, name)) {
      if (auto foreign = find_among_levels(store, key, group, name, copied)) return foreign;
      continue;
    }
    const bool has_usual_name = is_numbered(name) || (is_plate && is_row_of(group, name));
    const bool is_copied = is_copied_again(copied, member);
    if (!(is_copied || has_usual_name) || !(has_metadata || (is_copied && !key.empty())))
      return member;
    if (store.has(member)) {
      if (own && !is_copied) return member;  // A group has no chunks.
      continue;
    }
    const auto node = zarr::readable_node(store, member);
    if (node ? node->is_array : has_usual_name && !is_copied) {
      // If the metadata can be read, an array that it does not list as a level is the user's own.
      if (node && own && !is_copied) return member;
      if (auto foreign = zarr::find_foreign_file(store, member, copied)) return foreign;
      continue;
    }
    if (auto foreign = find_foreign_member(store, member, copied)) return foreign;
  }
  return std::nullopt;
}

}  // namespace voxmill

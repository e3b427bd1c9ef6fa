#include "zarr/consolidated.h"

#include <map>
#include <set>

#include "base/error.h"
#include "store/permissions.h"
#include "zarr/documents.h"

namespace voxmill::zarr {
namespace {

constexpr std::string_view copies_aside = "consolidated.partial";
constexpr std::string_view copies_member = "consolidated_metadata";
constexpr std::string_view copies_file = ".zmetadata";

std::optional<Json> read_copies(const Store& store, const Node& group) {
  if (group.format == 2) return read_object(store, "", copies_file);
  const Json& copies = group.document[copies_member];
  return copies["metadata"].is_object() ? std::optional(copies) : std::nullopt;
}

void write_copies(const Store& store, Node group, Json copies) {
  if (group.format == 2) {
    put_durably(store, copies_file, copies);
    return;
  }
  group.document.member(copies_member) = std::move(copies);
  put_durably(store, "zarr.json", with_attributes(group));
}

/// The group in `folder`, and those above it.
std::vector<Ancestor> groups_from(const Path& folder) {
  std::vector<Ancestor> groups = ancestors_of(folder);
  if (auto own = read_node(*open_folder_store(folder), ""))
    groups.insert(groups.begin(), {folder, std::move(*own), ""});
  return groups;
}

/// Returns `keys` and the keys of the copied nodes below them, except those whose metadata is
/// damaged.
std::vector<std::string> with_nodes_below(const Store& store, int format, const Json& copies,
                                          std::set<std::string> keys) {
  const Json& all = copies["metadata"];
  for (const auto& [name, copy] : all.is_object() ? all.object("") : Json::Object()) {
    const Path key = format == 2 ? Path(name).parent_path() : Path(name);
    for (Path above = key; above.has_relative_path(); above = above.parent_path()) {
      if (keys.contains(above)) keys.insert(key);
    }
  }
  std::vector<std::string> readable;
  for (const std::string& key : keys) {
    try {
      read_node(store, key);
      readable.push_back(key);
    } catch (const Error& error) {
      if (!is_fault_of_input(error)) throw;
    }
  }
  return readable;
}

}  // namespace

void refresh_copies(const Store& store, int format, Json& copies,
                    const std::vector<std::string>& keys) {
  if (!copies["metadata"].is_object()) return;
  const Json::Object& old = copies["metadata"].object("");
  std::map<std::string, Json> by_key(old.begin(), old.end());
  for (const std::string& key : keys) {
    if (format == 2) {
      for (const std::string_view name : {".zarray", ".zattrs", ".zgroup"}) {
        by_key.erase(join_key(key, name));
        if (auto copy = read_object(store, key, name))
          by_key[join_key(key, name)] = std::move(*copy);
      }
      continue;
    }
    by_key.erase(key);
    if (auto node = read_node(store, key)) {
      node->document.erase(copies_member);
      by_key[key] = with_attributes(*node);
    }
  }
  // The copies are sorted by depth, as zarr-python writes them.
  Json::Object sorted(std::make_move_iterator(by_key.begin()),
                      std::make_move_iterator(by_key.end()));
  std::ranges::stable_sort(sorted, {},
                           [](const auto& copy) { return std::ranges::count(copy.first, '/'); });
  copies.member("metadata") = std::move(sorted);
}

void update_copies(const Store& store, Node group, const std::vector<std::string>& keys) {
  std::optional<Json> copies = read_copies(store, group);
  if (!copies) return;
  refresh_copies(store, group.format, *copies, keys);
  write_copies(store, std::move(group), std::move(*copies));
}

void set_copies_aside(const Path& folder) {
  for (auto& [place, group, key] : groups_from(folder)) {
    const StorePtr store = open_folder_store(place);
    const std::optional<Json> copies = read_copies(*store, group);
    if (!copies) continue;
    if (group.format == 2) {
      move_path(place / copies_file, place / copies_aside);
      File::open(place).sync();
      continue;
    }
    put_durably(*store, copies_aside, *copies);
    group.document.erase(copies_member);
    put_durably(*store, "zarr.json", with_attributes(group));
  }
}

void restore_copies(const Path& folder, bool has_changed,
                    const std::function<std::vector<std::string>()>& members) {
  std::optional<std::vector<std::string>> changed;
  for (auto& [place, group, key] : groups_from(folder)) {
    const StorePtr store = open_folder_store(place);
    const bool is_aside = store->has(copies_aside);
    if (!is_aside && !has_changed) continue;
    // Someone may have consolidated the group anew meanwhile.
    const std::optional<Json> present = read_copies(*store, group);
    std::optional<Json> copies = present ? present : read_object(*store, "", copies_aside);
    if (!copies) continue;
    if (!changed) changed = members();
    std::set<std::string> keys;
    for (const std::string& member : *changed) keys.insert(join_key(key, member));
    const int format = group.format;
    refresh_copies(*store, format, *copies,
                   with_nodes_below(*store, format, *copies, std::move(keys)));
    write_copies(*store, std::move(group), std::move(*copies));
    if (format == 2 && !present) keep_permissions(place / copies_aside, place / copies_file);
    if (is_aside) store->remove(copies_aside);
  }
}

}  // namespace voxmill::zarr

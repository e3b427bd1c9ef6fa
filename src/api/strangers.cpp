#include "api/strangers.h"

#include "base/error.h"
#include "formats/multiscale.h"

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

/// Something directly in an array's folder that is no chunk, nor a writer's draft of one.
std::optional<std::string> find_among_chunks(const Store& store, const std::string& key) {
  for (const std::string& name : store.list(key)) {
    const std::string_view start = std::string_view(name).substr(0, name.find('.'));
    const bool is_chunk =
        start.find_first_not_of("c0123456789") == std::string_view::npos &&
        (is_numbered(name) || start.empty() || name.ends_with(".tmp") || name.ends_with(".__lock"));
    if (!is_chunk && !zarr::is_incidental(name)) return join_key(key, name);
  }
  return std::nullopt;
}

/// Something in the level `name` of the image at `key`, or beside the levels of a group above it.
std::optional<std::string> find_among_levels(const Store& store, const std::string& key,
                                             const zarr::Node& image, const std::string& name,
                                             const Store* copied) {
  const std::string own = join_key(key, name);
  const auto node = node_at(store, own);
  if (node && node->is_array) return find_among_chunks(store, own);
  const auto leads_on = [&](const std::string& member) {
    return leads_to_level(image, join_key(name, member));
  };
  const std::vector<std::string> members = store.list(own);
  if (!node && std::ranges::none_of(members, leads_on)) return find_among_chunks(store, own);
  for (const std::string& member : members) {
    if (leads_on(member)) {
      if (auto stranger = find_among_levels(store, key, image, join_key(name, member), copied))
        return stranger;
    } else if (!zarr::is_incidental(member) && !comes_back(copied, join_key(own, member))) {
      return join_key(own, member);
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
  const std::vector<std::string> names = store.list(key);
  const auto own = node_at(store, key);
  const zarr::Node group = own.value_or(zarr::Node{});
  const bool described = std::ranges::any_of(names, zarr::is_metadata_name);
  for (const std::string& name : names) {
    std::string member = join_key(key, name);
    if (zarr::is_incidental(name) && (described || !name.ends_with(".partial"))) continue;
    if (described && key.empty() && name == "OME") {
      for (const std::string& file : store.list(member)) {
        if (!zarr::is_incidental(file) && file != "METADATA.ome.xml" &&
            !comes_back(copied, join_key(member, file)))
          return join_key(member, file);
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
      if (own && !own->is_array && !returns) return member;  // a group has no chunks
      continue;
    }
    const auto node = node_at(store, member);
    if (node ? node->is_array : numbered) {
      if (returns) continue;
      // An array that sound metadata does not list as a level is the user's own.
      if (node && own) return member;
      if (auto stranger = find_among_chunks(store, member)) return stranger;
      continue;
    }
    if (auto stranger = find_stranger(store, member, copied)) return stranger;
  }
  return std::nullopt;
}

}  // namespace voxmill

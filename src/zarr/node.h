#pragma once

#include "base/json.h"
#include "store/store.h"

namespace voxmill::zarr {

/// The metadata of an array or a group, as stored.
struct Node {
  int format = 3;
  bool is_array = false;
  Json document;  ///< zarr.json less its attributes, .zarray or .zgroup.
  Json attributes = Json::Object{};
};

/// Nothing if there is neither an array nor a group at `key`.
std::optional<Node> read_node(const Store& store, std::string_view key);

Node make_group(int format, Json attributes);

/// For a node that nobody can see yet.
void write_node(const Store& store, std::string_view key, const Node& node);

/// Changes the attributes of the group at the store's root in one durable step. If the group keeps
/// copies of its members' metadata, those of the `changed` members are brought up to date.
void update_group(const Store& store, Node group, const std::vector<std::string>& changed);

/// Whether a file name is one of Zarr's metadata files.
bool is_metadata_name(std::string_view name);

}  // namespace voxmill::zarr

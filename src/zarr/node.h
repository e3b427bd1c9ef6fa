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

/// A group that a node lies in, and the node's key there.
struct Ancestor {
  Path folder;
  Node node;
  std::string key;
};

/// From the nearest on, as far as they can be read.
std::vector<Ancestor> ancestors_of(const Path& folder);

/// Changes the attributes of the node in `folder` in one durable step. Where it or a group above it
/// keeps copies of metadata, those of the node and of its `changed` members are brought up to date.
void update_node(const Path& folder, Node node, const std::vector<std::string>& changed);

/// Whether a file name is one of Zarr's metadata files.
bool is_metadata_name(std::string_view name);

}  // namespace voxmill::zarr

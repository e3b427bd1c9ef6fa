#pragma once

#include "base/json/json.h"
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

/// The first member of a version 3 document that is not `known`, and so may change the meaning of
/// the rest, unless it says that it does not.
std::optional<std::string> unknown_extension(const Json& document,
                                             std::span<const std::string_view> known);

Node make_group(int format, Json attributes);

/// For a node that nobody can see yet.
void write_node(const Store& store, std::string_view key, const Node& node);

/// Makes groups of those folders between the root and `key` that are none yet. Returns their keys.
std::vector<std::string> write_groups_above(const Store& store, const std::string& key, int format);

/// A group that a node lies in, and the node's key there.
struct Ancestor {
  Path folder;
  Node node;
  std::string key;
};

/// From the nearest on, as far as they can be read.
std::vector<Ancestor> ancestors_of(const Path& folder, std::size_t most = 64);

/// Changes the attributes of the node in `folder` in one durable step. Where it or a group above it
/// keeps copies of metadata, those of the node and of its `changed` members are brought up to date.
/// That goes only for the nearest `most_above` groups.
void update_node(const Path& folder, Node node, const std::vector<std::string>& changed,
                 std::size_t most_above = 64);

/// Whether a member of a group is only Zarr's metadata, a file manager's, or unfinished output.
bool is_incidental(std::string_view name);

/// Whether a file name is one of Zarr's metadata files.
bool is_metadata_name(std::string_view name);

}  // namespace voxmill::zarr

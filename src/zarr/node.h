#pragma once

#include "base/json/json.h"
#include "store/store.h"

namespace voxmill::zarr {

/// The metadata of an array or a group, as stored.
struct Node {
  int format = 3;
  bool is_array = false;
  /// The content of .zarray or .zgroup, or that of zarr.json without its attributes.
  Json document;
  Json attributes = Json::Object{};
};

/// Returns nothing if there is neither an array nor a group at `key`.
std::optional<Node> read_node(const Store& store, std::string_view key);
/// Returns nothing for a node whose metadata is damaged, too.
std::optional<Node> readable_node(const Store& store, std::string_view key);

/// Finds a member of a version 3 document that is not `known`, and so may change the meaning of the
/// rest. Members with "must_understand": false do not count.
std::optional<std::string> unknown_extension(const Json& document,
                                             std::span<const std::string_view> known);

Node make_group(int format, Json attributes);

/// Writes a node's metadata without syncing it, which suits a node that nobody can see yet.
void write_node(const Store& store, std::string_view key, const Node& node);

/// Writes a group into each folder between the root and `key` that is not one yet. Returns their
/// keys.
std::vector<std::string> write_groups_above(const Store& store, const std::string& key, int format);

/// A group that a node lies in, and the node's key there.
struct Ancestor {
  Path folder;
  Node node;
  std::string key;
};

/// The groups above `folder`, from the nearest on, as far as they can be read.
std::vector<Ancestor> ancestors_of(const Path& folder, std::size_t most = 64);

/// Changes the attributes of the node in `folder` in one durable step. If the node or one of the
/// nearest `most_above` groups above it has consolidated metadata, the entries of the node and of
/// its `changed` members are updated there.
void update_node(const Path& folder, Node node, const std::vector<std::string>& changed,
                 std::size_t most_above = 64);

/// Whether a member of a group is only Zarr's metadata, a file manager's file, or unfinished
/// output.
bool is_incidental(std::string_view name);

/// Whether a file name is one of Zarr's metadata files.
bool is_metadata_name(std::string_view name);

}  // namespace voxmill::zarr

#pragma once

#include "zarr/node.h"

// These functions read and write the JSON files of nodes. Only the sources of this folder use them.

namespace voxmill::zarr {

/// Reads the file `name` of the node at `key`, unless it is absent. Throws unless it is a JSON
/// object.
std::optional<Json> read_object(const Store& store, std::string_view key, std::string_view name);

/// Replaces a JSON file in one durable step. Throws for a document that is too large to be read
/// again.
void put_durably(const Store& store, std::string_view key, const Json& document);

/// The content of zarr.json.
Json with_attributes(const Node& node);

}  // namespace voxmill::zarr

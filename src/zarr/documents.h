#pragma once

#include "zarr/node.h"

// The JSON files of nodes, for the sources of this folder.

namespace voxmill::zarr {

/// The file `name` of the node at `key`; nothing if it is absent. Throws unless it is an object.
std::optional<Json> read_object(const Store& store, std::string_view key, std::string_view name);

/// Throws for a document that could not be read again.
void put_durably(const Store& store, std::string_view key, const Json& document);

/// The content of zarr.json.
Json with_attributes(const Node& node);

}  // namespace voxmill::zarr

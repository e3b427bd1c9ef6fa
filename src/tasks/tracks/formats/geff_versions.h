#pragma once

#include "tasks/tracks/graph.h"

namespace voxmill::tracks {

/// Takes GEFF's keys out of a group's attributes, wherever their version has them.
Json take_geff_metadata(Json& attributes);

/// Brings a graph to the current version of GEFF. Throws for a later major version.
void upgrade(Graph& graph);

}  // namespace voxmill::tracks

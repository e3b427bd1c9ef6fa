#pragma once

#include "tasks/tracks/graph.h"

namespace voxmill::tracks {

/// One flag for each node or edge.
using Flags = std::vector<bool>;

/// The flagged nodes, and the edges that join two of them. With `edges`, only the flagged ones of
/// those. Ids and properties stay.
Graph subgraph(const Graph& graph, const Flags& nodes, const Flags& edges = {});

}  // namespace voxmill::tracks

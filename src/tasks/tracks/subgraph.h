#pragma once

#include "tasks/tracks/graph.h"

namespace voxmill::tracks {

/// One flag for each node or edge.
using Flags = std::vector<bool>;

/// Keeps the flagged nodes, and the edges that join two of them. If `edges` is given, an edge must
/// be flagged there too. Ids and properties stay.
Graph subgraph(const Graph& graph, const Flags& nodes, const Flags& edges = {});

}  // namespace voxmill::tracks

#pragma once

#include "tasks/tracks/subgraph.h"

// A graph may hold more than its result: the candidates that a solver rejected, or what TrackMate's
// filters hide.

namespace voxmill::tracks {

Flags chosen_nodes(const Graph& graph);
/// Flags the edges by their own property, whether or not their nodes are chosen.
Flags chosen_edges(const Graph& graph);

/// See Tracks::solution.
Graph solution_of(const Graph& graph);

}  // namespace voxmill::tracks

#pragma once

#include "tasks/tracks/subgraph.h"

// A graph may hold more than its result: the candidates that a solver rejected, or what TrackMate's
// filters hide.

namespace voxmill::tracks {

/// The property `solution`, if it holds nothing but true and false. Null if there is none.
const Property* find_solution(const std::vector<Property>& properties);

Flags chosen_nodes(const Graph& graph);
/// By the edges' own property, whatever their nodes are.
Flags chosen_edges(const Graph& graph);

/// See Tracks::solution.
Graph solution_of(const Graph& graph);

}  // namespace voxmill::tracks

#pragma once

#include "tracks/axes.h"

namespace voxmill::tracks {

/// See Tracks::moved_onto and Tracks::moved_back.
Graph move_onto(const Graph& graph, const Info& image, const Info& original);
Graph move_back(const Graph& graph, const Info& image, const Info& original, const Graph* model);

Graph reverse_time(const Graph& graph, Index frames, const Axis* clock);

}  // namespace voxmill::tracks

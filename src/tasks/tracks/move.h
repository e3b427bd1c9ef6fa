#pragma once

#include "engine/context.h"
#include "tasks/tracks/axes.h"

namespace voxmill::tracks {

/// See Tracks::moved_onto and Tracks::moved_back.
Graph move_onto(const Graph& graph, const Info& image, const Info& original);
Graph move_back(const Graph& graph, const Info& image, const Info& original, const Graph* model);

/// Renumbers the frames as `image` has them, and drops the nodes of other frames. Positions stay.
Graph in_frames_of(const Graph& graph, const Info& image);

/// Moves the graph into the voxels of `image`, and warns of nodes that lie outside.
Graph place_on(const Graph& graph, const Info& image, const Context& context);

/// Records that the graph was made on `image`: axes that state no place in the world get its scale,
/// offset and unit. No coordinate changes. Returns nothing if every axis states its place.
std::optional<Graph> calibrated(const Graph& graph, const Info& image);

}  // namespace voxmill::tracks

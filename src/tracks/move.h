#pragma once

#include "engine/context.h"
#include "tracks/axes.h"

namespace voxmill::tracks {

/// See Tracks::moved_onto and Tracks::moved_back.
Graph move_onto(const Graph& graph, const Info& image, const Info& original);
Graph move_back(const Graph& graph, const Info& image, const Info& original, const Graph* model);

Graph reverse_time(const Graph& graph, Index frames, const Axis* clock);

/// In the voxels of `image`, for a format that counts those. What is doubtful becomes a note.
Graph place_on(const Graph& graph, const Info& image, const Context& context);

/// With the scale, offset and unit of `image` on the axes that count voxels of no stated size. No
/// coordinate changes. Nothing if there is no such axis.
std::optional<Graph> calibrated(const Graph& graph, const Info& image);

}  // namespace voxmill::tracks

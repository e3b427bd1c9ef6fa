#pragma once

#include "engine/context.h"
#include "tasks/tracks/axes.h"

namespace voxmill::tracks {

/// See Tracks::moved_onto and Tracks::moved_back.
Graph move_onto(const Graph& graph, const Info& image, const Info& original);
Graph move_back(const Graph& graph, const Info& image, const Info& original, const Graph* model);

/// In the frames of `image`, without the nodes of other frames. Space is left alone.
Graph in_frames_of(const Graph& graph, const Info& image);

/// In the voxels of `image`, for a format that counts those. What is doubtful becomes a warning.
Graph place_on(const Graph& graph, const Info& image, const Context& context);

/// Says that the graph was made on `image`: axes that do not tell where they lie get its scale,
/// offset and unit. No coordinate changes. Nothing if there is no such axis.
std::optional<Graph> calibrated(const Graph& graph, const Info& image);

}  // namespace voxmill::tracks

#pragma once

#include "tasks/tracks/subgraph.h"

namespace voxmill::tracks {

/// Where the nodes lie along one axis of an image.
struct Placement {
  std::vector<double> voxels;  ///< Empty if the graph or the image lacks the axis.
  /// Whether world coordinates put them there. If not, the stored ones were taken as they are.
  bool by_world = false;
};

using Placements = std::array<Placement, rank>;

/// Which nodes the image holds. Just beyond an edge that cuts nothing off, a node still counts.
Flags nodes_within(const Placements& places, Index count, const Info& image);

/// The graph without the nodes that are not `inside`, and with a note that says so.
Graph leave_out(const Graph& graph, const Flags& inside);

}  // namespace voxmill::tracks

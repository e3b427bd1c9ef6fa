#pragma once

#include "tasks/tracks/subgraph.h"

namespace voxmill::tracks {

/// Where the nodes lie along one axis of an image.
struct Placement {
  std::vector<double> voxels;  ///< It is empty if the graph or the image lacks the axis.
  /// Whether world coordinates put them there. If not, the stored ones were taken as they are.
  bool by_world = false;
};

using Placements = std::array<Placement, rank>;

/// Returns the least and the greatest of the finite values, or two zeros if there is none. If
/// `chosen` is given, only its rows count.
std::pair<double, double> finite_extremes(std::span<const double> values, const Flags& chosen = {});

/// Whether all coordinates of a node are finite.
bool is_placed(const Placements& places, Index row);

/// Flags the nodes that the image holds. A node just beyond an edge still counts, unless the image
/// was cropped at that edge. One that is not placed never counts.
Flags nodes_within(const Placements& places, Index count, const Info& image);

/// Returns the graph with only the nodes that are `inside`, and a warning if any is left out.
Graph leave_out(const Graph& graph, const Flags& inside);

}  // namespace voxmill::tracks

#include "tasks/tracks/extent.h"

#include "base/remark.h"

namespace voxmill::tracks {

std::pair<double, double> finite_extremes(std::span<const double> values, const Flags& chosen) {
  double least = std::numeric_limits<double>::infinity();
  double most = -least;
  for (std::size_t row = 0; row < values.size(); ++row) {
    if (!std::isfinite(values[row]) || (!chosen.empty() && !chosen[row])) continue;
    least = std::min(least, values[row]);
    most = std::max(most, values[row]);
  }
  return least <= most ? std::pair(least, most) : std::pair(0.0, 0.0);
}

bool is_placed(const Placements& places, Index row) {
  return std::ranges::all_of(places, [row](const Placement& place) {
    return place.voxels.empty() || std::isfinite(place.voxels[row]);
  });
}

Flags nodes_within(const Placements& places, Index count, const Info& image) {
  Flags inside(count, true);
  for (Index row = 0; row < count; ++row) inside[row] = is_placed(places, row);
  const Flags placed = inside;
  for (int axis = 0; axis < rank; ++axis) {
    const auto& [voxels, by_world] = places[axis];
    if (voxels.empty()) continue;
    const auto [least, most] = finite_extremes(voxels, placed);
    // Programs give the nodes of a single plane any z.
    if (axis != axis_t && image.shape[axis] == 1 && least == most) continue;
    // The image was cropped at an edge if a node is this far beyond it, which rounding does not
    // explain.
    const double far = axis == axis_t || by_world ? 0.5 - 1e-6 : 1;
    const double end = static_cast<double>(image.shape[axis]) - 0.5;
    const bool cuts_start = least < -0.5 - far || (by_world && image.axes[axis].translation != 0);
    const bool cuts_end = most > end + far;
    for (Index row = 0; row < count; ++row) {
      const double at = voxels[row];
      if ((cuts_start && at < -0.5 - 1e-6) || (cuts_end && at >= end)) inside[row] = false;
    }
  }
  return inside;
}

Graph leave_out(const Graph& graph, const Flags& inside) {
  Graph part = subgraph(graph, inside);
  if (part.node_count() < graph.node_count()) {
    part.notes.push_back(
        make_warning("nodes_outside_image",
                     "the image does not hold {} of {}, such as node {}. Those are left out.",
                     graph.node_count() - part.node_count(), counted(graph.node_count(), "node"),
                     graph.id_at(std::find(inside.begin(), inside.end(), false) - inside.begin())));
  }
  return part;
}

}  // namespace voxmill::tracks

#include <numeric>

#include "tasks/tracks/graph.h"

namespace voxmill::tracks {
namespace {

/// Numbers the connected components under the links that `joins` accepts.
template <class Joins>
std::vector<Index> label_components(const Graph& graph, const Joins& joins) {
  std::vector<Index> above(graph.node_count());  // a set's root is its first row
  std::iota(above.begin(), above.end(), 0);
  const auto root = [&](Index row) {
    while (above[row] != row) row = above[row] = above[above[row]];
    return row;
  };
  for (const Link& link : graph.links()) {
    if (!joins(link)) continue;
    const Index a = root(link[0]);
    const Index b = root(link[1]);
    above[std::max(a, b)] = std::min(a, b);
  }
  std::vector<Index> labels(above.size());
  Index next = 0;
  for (Index row = 0; row < graph.node_count(); ++row)
    labels[row] = above[row] == row ? ++next : labels[above[row]];
  return labels;
}

/// Counts each node's successors if `end` is 0, and its predecessors if `end` is 1.
std::vector<Index> degrees(const Graph& graph, std::size_t end) {
  std::vector<Index> counts(graph.node_count());
  for (const Link& link : graph.links()) ++counts[link.at(end)];
  return counts;
}

}  // namespace

std::vector<Index> label_tracklets(const Graph& graph, std::span<const double> frames) {
  const std::vector<Index> successors = degrees(graph, 0);
  const std::vector<Index> predecessors = degrees(graph, 1);
  return label_components(graph, [&](const Link& link) {
    return successors[link[0]] == 1 && predecessors[link[1]] == 1 &&
           (frames.empty() || frames[link[1]] == frames[link[0]] + 1);
  });
}

std::vector<Index> label_lineages(const Graph& graph) {
  return label_components(graph, [](const Link& /*link*/) { return true; });
}

TrackCounts count(const Graph& graph) {
  const auto highest = [](const std::vector<Index>& labels) {
    return labels.empty() ? 0 : std::ranges::max(labels);
  };
  return {graph.node_count(), rows_of(graph.edges),
          std::ranges::count_if(degrees(graph, 0), [](Index n) { return n > 1; }),
          highest(label_tracklets(graph)), highest(label_lineages(graph))};
}

}  // namespace voxmill::tracks

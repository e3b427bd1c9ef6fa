#include "tasks/tracks/solution.h"

#include <set>

#include "base/error.h"
#include "tasks/tracks/axes.h"

namespace voxmill::tracks {
namespace {

/// Returns nothing if a value is neither true nor false. Solvers leave noise on their 0 and 1, and
/// tables spell the words out. A row without a value is false.
std::optional<Flags> read_flags(const Property& property) {
  if (property.data || !is_scalar(property.values)) return std::nullopt;
  const bool numeric = is_scalar_number(property);
  const std::vector<double> numbers = numeric ? reals_of(property.values) : std::vector<double>();
  Flags flags(rows_of(property.values));
  for (Index row = 0; row < std::ssize(flags); ++row) {
    if (is_missing(property, row)) continue;
    const std::string word = numeric ? "" : to_lower(text_at(property.values, row));
    flags[row] = numeric ? std::abs(numbers[row] - 1) < 1e-3 : word == "true";
    if (!flags[row] && !(numeric ? std::abs(numbers[row]) < 1e-3 : word == "false"))
      return std::nullopt;
  }
  return flags;
}

/// Returns the property `solution` if it holds nothing but true and false, and otherwise null.
const Property* find_solution(const std::vector<Property>& properties) {
  for (const Property& property : properties) {
    if (to_lower(property.name) == "solution" && read_flags(property)) return &property;
  }
  return nullptr;
}

Flags solution_flags(const std::vector<Property>& properties, Index count) {
  const Property* const solution = find_solution(properties);
  return (solution != nullptr ? read_flags(*solution) : std::nullopt).value_or(Flags(count, true));
}

void hide_spots(const Graph& graph, Flags& chosen) {
  const Property* const visibility = graph.node_prop("VISIBILITY");
  if (visibility == nullptr || !is_scalar_number(*visibility)) return;
  const std::vector<double> values = reals_of(visibility->values);
  for (Index row = 0; row < graph.node_count(); ++row)
    chosen[row] = chosen[row] && (values[row] != 0 || is_missing(*visibility, row));
}

/// Where tracks are filtered, a spot without a track has not passed the filter either. TrackMate's
/// own exports leave it out too.
void hide_tracks(const Graph& graph, Flags& chosen) {
  const Property* const track = graph.node_prop("TRACK_ID");
  std::set<double> hidden;
  for (const Json& id : graph.metadata["extra"]["trackmate"]["hidden_tracks"].items()) {
    if (id.is_integer()) hidden.insert(id.real(""));
  }
  if (hidden.empty() || track == nullptr || !is_scalar_number(*track)) return;
  const std::vector<double> ids = reals_of(track->values);
  for (Index row = 0; row < graph.node_count(); ++row)
    chosen[row] = chosen[row] && !is_missing(*track, row) && !hidden.contains(ids[row]);
}

void require_forward_edges(const Graph& graph) {
  if (graph.links().empty()) return;
  const std::vector<double> frames = frames_of(graph);
  for (const auto& [source, target] : graph.links()) {
    if (frames[target] > frames[source]) continue;
    fail(ErrorKind::mismatch,
         "the edge from {} to {} does not lead to a later frame, but from time {} to {}. {}",
         graph.id_at(source), graph.id_at(target), frames[source], frames[target],
         frames[target] == frames[source] ? "Remove it."
                                          : "Swap its ends: a parent comes before its child.");
  }
}

}  // namespace

Flags chosen_nodes(const Graph& graph) {
  Flags chosen = solution_flags(graph.node_props, graph.node_count());
  hide_spots(graph, chosen);
  hide_tracks(graph, chosen);
  return chosen;
}

Flags chosen_edges(const Graph& graph) {
  return solution_flags(graph.edge_props, rows_of(graph.edges));
}

Graph solution_of(const Graph& graph) {
  Graph solution = subgraph(graph, chosen_nodes(graph), chosen_edges(graph));
  if (solution.node_count() == 0 && graph.node_count() > 0 && !graph.is_part) {
    fail(ErrorKind::mismatch,
         "none of its {} is chosen: each has a false 'solution', or is hidden in TrackMate. Solve "
         "the graph, or remove that property or filter.",
         counted(graph.node_count(), "node"));
  }
  require_forward_edges(solution);
  return solution;
}

}  // namespace voxmill::tracks

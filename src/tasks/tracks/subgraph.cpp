#include "tasks/tracks/subgraph.h"

#include <cstring>

namespace voxmill::tracks {
namespace {

Column take_rows(const Column& column, const std::vector<Index>& rows) {
  std::vector<Index> shape = column.shape;
  shape[0] = std::ssize(rows);
  Column result = make_column(column.dtype, std::move(shape), column.elements);
  const Bytes from = bytes_of(column);
  const Bytes to = bytes_of(result);
  const Index size = std::ssize(from) / std::max<Index>(rows_of(column), 1);
  for (Index i = 0; i < std::ssize(rows) && size > 0; ++i)
    std::memcpy(&to[i * size], &from[rows[i] * size], size);
  return result;
}

void keep_rows(std::vector<Property>& properties, const std::vector<Index>& rows) {
  for (Property& property : properties) {
    property.values = take_rows(property.values, rows);
    if (property.missing) property.missing = take_rows(*property.missing, rows);
  }
}

}  // namespace

Graph subgraph(const Graph& graph, const Flags& nodes, const Flags& edges) {
  if (std::ranges::count(nodes, false) == 0 && std::ranges::count(edges, false) == 0) return graph;
  std::vector<Index> node_rows;
  std::vector<Index> new_row(nodes.size());
  for (Index row = 0; row < graph.node_count(); ++row) {
    new_row[row] = std::ssize(node_rows);
    if (nodes[row]) node_rows.push_back(row);
  }
  std::vector<Index> edge_rows;
  std::vector<Index> ends;
  for (Index row = 0; row < rows_of(graph.rows); ++row) {
    const auto [source, target] = graph.links()[row];
    if (!nodes[source] || !nodes[target] || (!edges.empty() && !edges[row])) continue;
    edge_rows.push_back(row);
    ends.insert(ends.end(), {new_row[source], new_row[target]});
  }
  Graph part = graph;
  part.is_part = true;
  part.ids = take_rows(graph.ids, node_rows);
  part.edges = take_rows(graph.edges, edge_rows);
  part.rows = column_of_pairs(ends);
  keep_rows(part.node_props, node_rows);
  keep_rows(part.edge_props, edge_rows);
  for (const Json& axis : graph.metadata["axes"].items()) {
    const std::string name = axis["name"].string_or("");
    part.replace_values(name, part.node_prop(name)->values);  // which renews the axis' range
  }
  return part;
}

}  // namespace voxmill::tracks

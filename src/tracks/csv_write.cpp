#include "base/csv.h"
#include "base/error.h"
#include "tracks/axes.h"
#include "tracks/formats.h"
#include "tracks/table.h"
#include "volume/units.h"

namespace voxmill::tracks {
namespace {

std::string name_cell(const std::string& name) {
  const bool plain = std::ranges::all_of(
      name, [](char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; });
  return plain ? name : csv_text(name);
}

}  // namespace

void write_csv(const Graph& graph, const Path& path, const Context& context) {
  const GraphAxes axes = find_axes(graph);
  std::vector<const Property*> columns;
  std::string text = "id,parent_id";
  bool scaled = false;
  for (int axis = 0; axis < rank; ++axis) {
    const auto& found = axes[axis];
    if (!found) continue;
    const GraphAxis& own = *found;
    const bool moves = own.scale.value_or(1) != 1 || own.offset != 0;
    const bool physical =
        !moves && (axis == axis_t ? (is_integer(own.property->values.dtype) ? std::nullopt
                                                                            : time_unit(own.unit))
                   : own.scale    ? length_unit(own.unit)
                                  : std::nullopt);
    scaled = scaled || moves;
    columns.push_back(own.property);
    text += fmt::format(",{}{}", axis_names[axis], physical ? " (" + own.unit + ")" : "");
  }
  for (const Property& property : graph.node_props) {
    constexpr std::array<std::string_view, 8> reserved{"id", "nodeid", "parentid", "rowtype",
                                                       "t",  "z",      "y",        "x"};
    const bool taken = std::ranges::count(reserved, Table::key_of(property.name)) > 0;
    if (property.data || !is_scalar(property.values) || taken ||
        std::ranges::count(columns, &property) > 0)
      continue;
    columns.push_back(&property);
    text += "," + name_cell(property.name);
  }
  note_dropped(
      graph, [&](const Property& property) { return std::ranges::count(columns, &property) > 0; },
      "CSV", context);
  if (scaled) context.note("CSV has the coordinates as they are stored, without their scales.");

  std::vector<std::string> parents(graph.node_count());
  for (const auto& [source, target] : graph.links())
    parents[target] += (parents[target].empty() ? "" : " ") + graph.id_at(source);
  for (Index row = 0; row < graph.node_count(); ++row) {
    text += fmt::format("\n{},{}", graph.id_at(row), parents[row]);
    for (const Property* property : columns) {
      text += ',';
      if (is_missing(*property, row)) continue;
      const std::string cell = text_at(property->values, row);
      text += property->values.elements == Elements::numbers ? cell : csv_text(cell);
    }
  }
  write_text(path, text + '\n');
}

void add_to_submission(std::string& table, Index& next_row, const Graph& graph,
                       const Context& context) {
  if (table.empty()) table = "id,dataset,row_type,node_id,t,z,y,x,source_id,target_id\n";
  const GraphAxes axes = find_axes(graph);
  std::vector<std::vector<double>> values{frames_of(graph)};
  require_whole_frames(graph, values[0]);
  for (const int axis : spatial_axes) {
    if (!axes[axis] && axis != axis_z && graph.node_count() > 0)
      fail(ErrorKind::mismatch, "the graph has no axis {}.", axis_names[axis]);
    if (const auto& own = axes[axis]; own && own->scale == 1 && length_unit(own->unit) &&
                                      !is_integer(own->property->values.dtype)) {
      fail(ErrorKind::mismatch,
           "{} is in {}s, and a submission is in voxels. Pass its image, as --like.", graph.name,
           own->unit);
    }
    values.push_back(coordinates_of(graph, axes[axis]));
  }
  // The challenge compares names, so quotes stand only where they must.
  const bool plain = graph.name.find_first_of(",\"\r\n") == std::string::npos &&
                     csv_text(graph.name).size() == graph.name.size() + 2;
  const std::string name = plain ? graph.name : csv_text(graph.name);
  bool rounded = false;
  for (Index row = 0; row < graph.node_count(); ++row) {
    table += fmt::format("{},{},node,{}", next_row++, name, graph.id_at(row));
    for (const std::vector<double>& axis : values) {
      if (!std::isfinite(axis[row]))
        fail(ErrorKind::mismatch, "node {} has a coordinate of {}.", graph.id_at(row), axis[row]);
      rounded = rounded || axis[row] != std::floor(axis[row]);
      table += fmt::format(",{}", cast_voxel<Index>(axis[row]));
    }
    table += ",-1,-1\n";
  }
  for (const auto& [source, target] : graph.links())
    table += fmt::format("{},{},edge,-1,-1,-1,-1,-1,{},{}\n", next_row++, name, graph.id_at(source),
                         graph.id_at(target));
  if (rounded)
    context.note(
        fmt::format("the coordinates of {} are rounded to whole voxels, as a submission has them.",
                    graph.name));
}

}  // namespace voxmill::tracks

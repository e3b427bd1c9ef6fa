#include "tasks/tracks/lengths.h"

#include "base/error.h"
#include "tasks/tracks/formats/formats.h"
#include "volume/units.h"

namespace voxmill::tracks {

bool is_pixel_unit(std::string_view unit) {
  const std::string lower = to_lower(trim(unit));
  return lower.starts_with("pixel") || lower.starts_with("voxel") || lower == "px" ||
         lower == "pix";
}

bool counts_lengths(const GraphAxis& axis) {
  return axis.scale == 1 && !is_pixel_unit(axis.unit) && !is_pixel_unit(axis.world_unit);
}

bool lacks_unit(const Graph& graph) {
  const GraphAxes axes = find_axes(graph);
  const std::optional<Info> tracked = trackmate_image(graph);
  bool found = false;
  for (const int axis : spatial_axes) {
    const auto& own = axes[axis];
    if (!own || !own->scale) continue;
    if (own->scale != 1 || own->offset != 0 || own->voxel_size ||
        (tracked && tracked->axes[axis].scale != 1))
      return false;
    found = found || (counts_lengths(*own) && !length_unit(own->world_unit));
  }
  return found;
}

void require_unit(const Graph& graph, const Info& image) {
  if (graph.node_count() == 0 || !lacks_unit(graph)) return;
  for (const int axis : spatial_axes) {
    const Axis& own = image.axes[axis];
    if (image.shape[axis] == 1 || own.scale == 1) continue;
    fail({ErrorKind::mismatch, "graph_without_unit"},
         "the graph does not say whether its coordinates are pixels or lengths, and a voxel of its "
         "image measures {:.6g} {} along {}. Pass `units=` with 'pixel' or a length such as 'um'.",
         own.scale, own.unit.empty() ? "units" : own.unit, axis_names[axis]);
  }
}

Graph with_units(const Graph& graph, const std::string& units) {
  const std::optional<std::string> length = length_unit(units);
  if (!length && !is_pixel_unit(units)) {
    fail(ErrorKind::invalid_argument,
         "the units must be 'pixel' or a length such as 'um'; not '{}'.", units);
  }
  Graph result = graph;
  if (graph.metadata["axes"].items().empty()) list_axes(result);
  const GraphAxes axes = find_axes(result);
  for (const int axis : spatial_axes) {
    const auto& own = axes[axis];
    if (!own || !own->entry) continue;
    Json& entry = result.metadata.member("axes").element(*own->entry);
    entry.member("unit") = length.value_or("pixel");
    // Pixels keep the size that the graph gives them.
    if (length || (counts_lengths(*own) && !own->voxel_size)) {
      entry.member("scale") = length ? Json(1.0) : Json();
      entry.erase("offset");
      entry.erase("scaled_unit");
    }
    Json& about = result.metadata.member("node_props_metadata").member(own->property->name);
    if (!about["unit"].is_null()) about.member("unit") = length.value_or("pixel");
  }
  return result;
}

}  // namespace voxmill::tracks

#include "tasks/tracks/move.h"

#include "base/error.h"
#include "tasks/tracks/clock.h"
#include "tasks/tracks/extent.h"
#include "tasks/tracks/formats/formats.h"
#include "tasks/tracks/lengths.h"
#include "tasks/tracks/node_masks.h"
#include "volume/units.h"

namespace voxmill::tracks {
namespace {

/// Maps a coordinate c to factor * c + shift.
struct AxisMap {
  double factor = 1;
  double shift = 0;

  bool moves() const { return factor != 1 || shift != 0; }
  AxisMap then(const AxisMap& next) const {
    return {next.factor * factor, next.factor * shift + next.shift};
  }
  AxisMap inverse() const { return {1 / factor, -shift / factor}; }
  /// Rounds a map that is nearly the identity, as scales from floats differ in their eighth digit.
  AxisMap snapped() const {
    return std::abs(factor - 1) < 1e-6 && std::abs(shift) < 1e-4 ? AxisMap{} : *this;
  }
};

using AxisMaps = std::array<AxisMap, rank>;

AxisMap to_world(const Axis& axis) {
  return {axis.scale, axis.translation};
}

bool states_size(const Info& image, int axis) {
  return !image.axes[axis].unit.empty() || (image.has_voxel_size && image.axes[axis].scale != 1);
}

/// Returns the voxel size that a graph of lengths was made with, if the image states none.
std::optional<double> known_voxel_size(const Graph& graph, const GraphAxis& stated,
                                       const Info& image, int axis) {
  if (!counts_lengths(stated) || states_size(image, axis)) return std::nullopt;
  if (stated.voxel_size) return stated.voxel_size;
  const std::optional<Info> tracked = trackmate_image(graph);
  if (!tracked || tracked->shape[axis] != image.shape[axis]) return std::nullopt;
  return tracked->axes[axis].scale;
}

/// Maps stored coordinates to the voxels of `image`. Returns nothing if the graph does not place
/// the axis in the world, in which case it counts the image's own voxels.
std::optional<AxisMap> map_by_world(const Graph& graph, const GraphAxis& stated, const Info& image,
                                    int axis) {
  const Axis& own = image.axes[axis];
  if (!stated.scale || !own.present) return std::nullopt;
  if (const auto size = known_voxel_size(graph, stated, image, axis))
    return AxisMap{1 / *size, 0}.snapped();
  // A graph that was made on an image without a unit has that image's world, in pixels.
  if (is_pixel_unit(stated.world_unit)
          ? !stated.has_offset || !own.unit.empty() || (!image.has_voxel_size && stated.scale != 1)
          : !image.has_voxel_size)
    return std::nullopt;
  const double ratio =
      length_ratio(length_unit(stated.world_unit).value_or(""), own.unit).value_or(1);
  return AxisMap{*stated.scale * ratio, stated.offset * ratio}
      .then(to_world(own).inverse())
      .snapped();
}

/// Maps the coordinates of `graph`, or without one the voxels of `original`, to those of `image`.
AxisMaps maps_onto(const Graph* graph, const Info& image, const Info& original) {
  const GraphAxes axes = graph != nullptr ? find_axes(*graph) : GraphAxes{};
  AxisMaps maps;
  for (const int axis : spatial_axes) {
    if (const auto& stated = axes[axis])
      maps[axis] = map_by_world(*graph, *stated, original, axis).value_or(AxisMap{});
    maps[axis] = maps[axis].then(
        to_world(original.axes[axis]).then(to_world(image.axes[axis]).inverse()).snapped());
  }
  return maps;
}

/// Radii, covariances and outlines are in the coordinates' units, unless they state a length of
/// their own.
void move_shapes(Graph& graph, const GraphAxes& axes, const AxisMaps& maps, const Graph* model) {
  std::map<std::size_t, double> by_entry;
  double volume = 1;
  for (const int axis : spatial_axes) {
    const auto& own = axes[axis];
    if (!own) continue;
    by_entry[own->entry.value_or(axis)] = maps[axis].factor;
    volume *= std::abs(maps[axis].factor);
  }
  std::vector<double> factors;
  factors.reserve(by_entry.size());
  for (const auto& [entry, factor] : by_entry) factors.push_back(factor);
  if (std::ranges::count(factors, 1.0) == std::ssize(factors)) return;
  for (const std::string_view kind : {"sphere", "ellipsoid", "polygon"}) {
    const Property* const property = graph.node_prop(graph.metadata[kind].string_or(""));
    if (property == nullptr ||
        length_unit(graph.metadata["node_props_metadata"][property->name]["unit"].string_or("")))
      continue;
    const Column values = property->data.value_or(property->values);
    const Index n = std::ssize(factors);
    const bool fits =
        kind == "sphere" || (kind == "polygon" && property->data) || values.shape.back() == n;
    const Index stated =
        kind == "polygon" && property->data && graph.node_count() > 0
            ? static_cast<Index>(reals_of(property->values).at(property->values.shape[1] - 1))
            : n;
    if (values.elements != Elements::numbers || !fits || (stated != n && stated != 0)) {
      fail(ErrorKind::corrupt, "the {} property '{}' does not have the graph's {} spatial axes.",
           kind, property->name, n);
    }
    const double mean = std::pow(volume, 1 / static_cast<double>(n));
    const auto scaled = [&](double value, Index i) {
      if (kind == "sphere") return value * mean;
      return value * factors[i % n] * (kind == "ellipsoid" ? factors[i / n % n] : 1);
    };
    const Property* const stored = model != nullptr ? model->node_prop(property->name) : nullptr;
    graph.replace_values(property->name, in_dtype_of(mapped(values, scaled), stored));
  }
}

/// Maps the voxels of a graph's masks to those of `image`. Masks count the same voxels as the
/// coordinates, unless those are lengths.
AxisMaps mask_maps_onto(const Graph* graph, const Info& image, const Info& original) {
  const GraphAxes axes = graph != nullptr ? find_axes(*graph) : GraphAxes{};
  const AxisMaps of_coordinates = maps_onto(graph, image, original);
  AxisMaps maps = maps_onto(nullptr, image, original);
  for (const int axis : spatial_axes) {
    const auto& own = axes[axis];
    if (own && (own->voxel_size || !counts_lengths(*own)))
      maps[axis] = AxisMap{own->voxel_size.value_or(1), 0}.then(of_coordinates[axis]).snapped();
  }
  return maps;
}

/// Moves the nodes' masks from the voxels of `model`, which may be null, to those of `image`, or
/// else `back` from there.
void move_masks(Graph& graph, const Graph* model, const Info& image, const Info& original,
                bool back) {
  const std::optional<NodeMasks> masks = NodeMasks::of(graph);
  if (!masks) return;
  masks->require_axes_of(image);
  const AxisMaps maps = mask_maps_onto(model, image, original);
  if (std::ranges::none_of(maps, &AxisMap::moves)) return;
  const AxisMaps onto_original = mask_maps_onto(model, original, original);
  MaskGrid grid{.shape = image.shape};
  for (const int axis : spatial_axes) {
    const AxisMap map = back ? maps[axis].inverse() : maps[axis];
    grid.factor.at(axis) = map.factor;
    grid.shift.at(axis) = map.shift;
    if (!back) continue;
    const AxisMap own = onto_original[axis].inverse();
    const double edge = own.factor * (static_cast<double>(original.shape[axis]) - 0.5) + own.shift;
    grid.shape[axis] = std::max<Index>(cast_voxel<std::int32_t>(edge + 0.5), 1);
  }
  resample_masks(graph, *masks, grid);
}

Json& axis_entry(Graph& graph, const GraphAxis& axis) {
  return graph.metadata.member("axes").element(axis.entry.value_or(0));
}

/// Records in the metadata that the coordinates count the voxels of `own`.
void state_voxels(Graph& graph, const GraphAxis& axis, const Axis& own, std::string_view unit) {
  if (!axis.entry) return;
  Json& entry = axis_entry(graph, axis);
  entry.member("unit") = unit;
  entry.member("scale") = own.scale;
  entry.member("offset") = own.translation;
  entry.member("scaled_unit") = own.unit.empty() ? Json() : own.unit;
  Json& about = graph.metadata.member("node_props_metadata").member(axis.property->name);
  if (!about["unit"].is_null()) about.member("unit") = unit;
}

void require_axes(const Graph& graph, const GraphAxes& axes, const Info& image) {
  for (const int axis : spatial_axes) {
    if (!axes[axis] && image.shape[axis] > 1 && graph.node_count() > 0)
      fail(ErrorKind::mismatch, "the graph has no axis {}, which the image has.", axis_names[axis]);
  }
}

void require_voxel_size(const Graph& graph, const GraphAxes& axes, const Info& image) {
  for (const int axis : spatial_axes) {
    const auto& own = axes[axis];
    if (!own || own->scale != 1 || !length_unit(own->unit) || image.shape[axis] == 1 ||
        states_size(image, axis) || known_voxel_size(graph, *own, image, axis) ||
        graph.node_count() == 0)
      continue;
    fail({ErrorKind::mismatch, "image_without_voxel_size"},
         "the graph is in {}s, but the image states no voxel size for {}. Convert the image with "
         "`voxel_size=Z,Y,X` and `unit=um`. If the graph counts voxels, pass `units=pixel`.",
         length_unit(own->unit).value_or(""), axis_names[axis]);
  }
}

/// Finds where the nodes lie along the spatial axes of the image.
Placements place_nodes(const Graph& graph, const Info& image) {
  const GraphAxes axes = find_axes(graph);
  Placements places;
  for (const int axis : spatial_axes) {
    const auto& own = axes[axis];
    if (!own || !image.axes[axis].present) continue;
    const std::optional<AxisMap> map = map_by_world(graph, *own, image, axis);
    places[axis] = {coordinates_of(graph, own), map.has_value()};
    if (!map) continue;
    for (double& value : places[axis].voxels) value = map->factor * value + map->shift;
  }
  return places;
}

/// Throws unless the nodes' places in the image are certain. Only then may some be left out.
void require_sure_places(const Graph& graph, const Placements& places, const Flags& inside,
                         const Info& image) {
  const GraphAxes axes = find_axes(graph);
  bool tells_grid = false;
  for (const int axis : spatial_axes) {
    const auto& own = axes[axis];
    if (!own || places[axis].voxels.empty()) continue;
    tells_grid = tells_grid || (places[axis].by_world && (own->has_offset || own->scale != 1));
    if (!places[axis].by_world && image.axes[axis].translation != 0) {
      fail(ErrorKind::mismatch,
           "the graph counts the voxels of some image, and does not fit this one, which is cropped "
           "or binned along {}. Write the graph as GEFF with `like=` naming the image that it was "
           "made on.",
           axis_names[axis]);
    }
  }
  if (!tells_grid && std::ranges::count(inside, true) == 0) {
    fail(ErrorKind::mismatch,
         "none of its nodes lies in the image. Write the graph as GEFF with `like=` naming the "
         "image that it was made on, or pass `units=` if its own are wrong.");
  }
}

/// Drops the nodes outside `image`. `first` is the graph's frame that the image begins with.
Graph cut_to(const Graph& graph, const Info& image, Index first, bool in_space) {
  const Axis& clock = image.axes[axis_t];
  Placements times;
  if (clock.present) times[axis_t].voxels = whole_frames_of(graph, &clock, -0x1p31);
  for (double& frame : times[axis_t].voxels) frame -= static_cast<double>(first);
  Flags inside = nodes_within(times, graph.node_count(), image);
  if (in_space) {
    const Placements places = place_nodes(graph, image);
    const Flags in_view = nodes_within(places, graph.node_count(), image);
    bool is_cut = false;
    for (Index row = 0; row < graph.node_count(); ++row) {
      inside[row] = inside[row] && in_view[row];
      // A node without a position says nothing about how the others fit.
      is_cut = is_cut || (!inside[row] && is_placed(places, row));
    }
    if (is_cut) require_sure_places(graph, places, in_view, image);
  }
  return leave_out(graph, inside);
}

Graph fit_to(const Graph& graph, const Info& image, bool in_space) {
  const Index first = first_frame_in(graph, image);
  Graph part = cut_to(graph, image, first, in_space);
  const Axis& clock = image.axes[axis_t];
  if (const auto time = find_axes(part).at(axis_t);
      time && needs_clock(graph) && seconds_in(clock.unit)) {
    const double ratio = seconds_in(time->unit).value_or(1) / seconds_in(clock.unit).value_or(1);
    const AxisMap map = AxisMap{ratio, time->offset * ratio}.then(to_world(clock).inverse());
    part.replace_values(time->property->name,
                        mapped(time->property->values, [map](double value, Index /*row*/) {
                          return std::round(map.factor * value + map.shift) + 0.0;
                        }));
    state_voxels(part, *time, clock, "frame");
  } else if (first != 0 || clock.translation != 0) {
    shift_frames(part, -first);
    state_start(part, start_of(clock));
  }
  return part;
}

/// Drops the nodes that were cropped away when `image` was made from `original`. The graph is in
/// the voxels of `image`, and in the frames of `original`.
Graph follow_crop(Graph graph, const Info& image, const Info& original) {
  const Axis& clock = original.axes[axis_t];
  if (image.shape[axis_t] != original.shape[axis_t]) {
    state_start(graph, start_of(clock));
    graph = fit_to(graph, image, false);
  }
  const AxisMaps maps = maps_onto(nullptr, image, original);
  const GraphAxes axes = find_axes(graph);
  Placements places;
  for (const int axis : spatial_axes) {
    const double start = maps[axis].shift - maps[axis].factor / 2;
    const double end = start + maps[axis].factor * static_cast<double>(original.shape[axis]);
    // A stride or a bin may end up to a voxel short.
    if (axes[axis] && (start < -0.51 || end > static_cast<double>(image.shape[axis]) + 0.49))
      places[axis] = {coordinates_of(graph, axes[axis]), true};
  }
  return leave_out(graph, nodes_within(places, graph.node_count(), image));
}

/// Whether lengths count from the first voxel of `image`, as in TrackMate and funtracks, and not
/// from the world's origin. The reading that puts more nodes into the image wins.
bool counts_from_first_voxel(const Graph& graph, const Info& image) {
  const auto held = [&](const Info& info) {
    return std::ranges::count(nodes_within(place_nodes(graph, info), graph.node_count(), info),
                              true);
  };
  Info at_origin = image;
  for (const int axis : spatial_axes) at_origin.axes[axis].translation = 0;
  return held(at_origin) > held(image);
}

}  // namespace

std::optional<Graph> calibrated(const Graph& graph, const Info& image) {
  require_unit(graph, image);
  Graph result = graph;
  if (graph.metadata["axes"].items().empty()) list_axes(result);
  const GraphAxes axes = find_axes(result);
  const bool from_first_voxel = counts_from_first_voxel(result, image);
  for (const int axis : spatial_axes) {
    const auto& own = axes[axis];
    const Axis& grid = image.axes[axis];
    if (!own || !grid.present) continue;
    if (!own->scale || (own->scale == 1 && is_pixel_unit(own->world_unit) && !own->has_offset)) {
      state_voxels(result, *own, grid, "pixel");
    } else if (!own->has_offset) {
      const double ratio = length_ratio(grid.unit, own->world_unit).value_or(1);
      Json& entry = axis_entry(result, *own);
      if (entry["scale"].is_null()) entry.member("scale") = 1.0;
      const bool in_voxels =
          own->scale != 1 && std::abs(grid.scale * ratio / *own->scale - 1) < 1e-6;
      entry.member("offset") = from_first_voxel || in_voxels ? grid.translation * ratio : 0.0;
    }
  }
  const Axis& clock = image.axes[axis_t];
  if (const auto& time = axes[axis_t]; time && !time->has_offset && !needs_clock(result)) {
    const bool plain = !time->scale && !seconds_in(time->unit) && frame_counters(result).empty();
    plain ? state_voxels(result, *time, clock, "frame") : state_start(result, start_of(clock));
  }
  return result.metadata == graph.metadata ? std::nullopt : std::optional(std::move(result));
}

Graph place_on(const Graph& graph, const Info& image, const Context& context) {
  Graph placed = move_onto(graph, image, image);
  for (const Remark& note : std::span(placed.notes).subspan(graph.notes.size()))
    context.tell(graph.name.empty() ? note : about(graph.name, note));
  return placed;
}

Graph in_frames_of(const Graph& graph, const Info& image) {
  return image.axes[axis_t].translation == 0 && first_frame_in(graph, image) == 0
             ? graph
             : fit_to(graph, image, false);
}

Graph move_onto(const Graph& graph, const Info& image, const Info& original) {
  const GraphAxes axes = find_axes(graph);
  require_axes(graph, axes, original);
  require_unit(graph, original);
  require_voxel_size(graph, axes, original);
  const AxisMaps maps = maps_onto(&graph, image, original);
  Graph moved = fit_to(graph, original, true);
  for (const int axis : spatial_axes) {
    const auto& own = axes[axis];
    if (!own || !image.axes[axis].present) continue;
    const AxisMap map = maps[axis];
    const std::string& name = own->property->name;
    if (map.moves()) {
      moved.replace_values(name, mapped(moved.node_prop(name)->values, [map](double c, Index) {
                             return map.factor * c + map.shift;
                           }));
      moved.forget_origin();
    }
    if (map.moves() && !original.has_voxel_size && own->scale) {
      const AxisMap world = map.inverse().then({*own->scale, own->offset});
      state_voxels(moved, *own,
                   {true, world.factor, world.shift, length_unit(own->world_unit).value_or("")},
                   "pixel");
    } else if (map.moves() || (original.has_voxel_size &&
                               (!own->scale || (own->scale == 1 && length_unit(own->unit))))) {
      state_voxels(moved, *own, image.axes[axis], "pixel");
    }
  }
  move_shapes(moved, axes, maps, nullptr);
  moved = follow_crop(std::move(moved), image, original);
  move_masks(moved, &graph, image, original, false);
  return moved;
}

Graph move_back(const Graph& graph, const Info& image, const Info& original, const Graph* model) {
  const GraphAxes axes = find_axes(graph);
  require_axes(graph, axes, image);
  const GraphAxes before = model != nullptr ? find_axes(*model) : GraphAxes{};
  AxisMaps maps = maps_onto(model, image, original);
  for (AxisMap& map : maps) map = map.inverse();
  const Axis& clock = original.axes[axis_t];
  const auto& time = before[axis_t];
  if (model != nullptr && time && needs_clock(*model) && seconds_in(clock.unit)) {
    const double ratio = seconds_in(clock.unit).value_or(1) / seconds_in(time->unit).value_or(1);
    maps[axis_t] = {clock.scale * ratio, clock.translation * ratio - time->offset};
  }
  Graph moved = graph;
  moved.origin.clear();
  moved.notes.clear();
  moved.clock = clock;
  const Index first = model != nullptr ? first_frame_in(*model, original) : 0;
  if (axes[axis_t] && !maps[axis_t].moves() && (first != 0 || clock.translation != 0)) {
    shift_frames(moved, first);
    state_start(moved, start_of(clock) - static_cast<double>(first));
  }
  for (int axis = 0; axis < rank; ++axis) {
    const auto& own = axes[axis];
    const auto& old = before[axis];
    const AxisMap map = maps[axis];
    if (!own || !image.axes[axis].present || (axis == axis_t && !map.moves())) continue;
    const auto back = [map](double c, Index /*row*/) {
      const double exact = map.factor * c + map.shift;
      return std::abs(exact - std::round(exact)) < 1e-9 ? std::round(exact) + 0.0 : exact;
    };
    const std::string& name = own->property->name;
    if (map.moves() || old)
      moved.replace_values(
          name, in_dtype_of(mapped(own->property->values, back), old ? old->property : nullptr));
    if (model == nullptr || !old || !old->entry) {
      state_voxels(moved, *own, original.axes[axis], "pixel");
    } else if (own->entry) {
      for (const std::string_view key : {"unit", "scale", "offset", "scaled_unit"})
        axis_entry(moved, *own).member(key) = model->metadata["axes"].items()[*old->entry][key];
      Json& about = moved.metadata.member("node_props_metadata").member(name);
      if (!about["unit"].is_null())
        about.member("unit") = model->metadata["node_props_metadata"][old->property->name]["unit"];
    }
  }
  move_shapes(moved, axes, maps, model);
  move_masks(moved, model, image, original, true);
  return moved;
}

}  // namespace voxmill::tracks

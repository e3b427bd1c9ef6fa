#include "tracks/move.h"

#include <cstring>

#include "base/error.h"
#include "volume/units.h"

namespace voxmill::tracks {
namespace {

/// c becomes factor * c + shift.
struct Line {
  double factor = 1;
  double shift = 0;

  bool moves() const { return factor != 1 || shift != 0; }
  Line then(const Line& next) const {
    return {next.factor * factor, next.factor * shift + next.shift};
  }
  Line inverse() const { return {1 / factor, -shift / factor}; }
  /// Scales that were once stored as floats differ in their eighth digit.
  Line snapped() const {
    return std::abs(factor - 1) < 1e-6 && std::abs(shift) < 1e-4 ? Line{} : *this;
  }
};

using Lines = std::array<Line, rank>;

Line to_world(const Axis& axis) {
  return {axis.scale, axis.translation};
}

/// From the stored coordinates of `graph`, if there is one, to the voxels of `image`.
Lines lines_onto(const Graph* graph, const Info& image, const Info& original) {
  const GraphAxes axes = graph != nullptr ? find_axes(*graph) : GraphAxes{};
  Lines lines;
  for (const int axis : spatial_axes) {
    const Axis& own = original.axes[axis];
    if (const auto& stated = axes[axis]; stated && stated->scale &&
                                         !stated->world_unit.starts_with("pixel") &&
                                         original.has_voxel_size && own.present) {
      const double ratio =
          length_ratio(length_unit(stated->world_unit).value_or(""), own.unit).value_or(1);
      lines[axis] = Line{*stated->scale * ratio, stated->offset * ratio}
                        .then(to_world(own).inverse())
                        .snapped();
    }
    lines[axis] =
        lines[axis].then(to_world(own).then(to_world(image.axes[axis]).inverse()).snapped());
  }
  return lines;
}

Column mapped(const Column& column, const std::function<double(double, Index)>& function) {
  Column result = make_column(DType::float64, column.shape);
  const std::vector<double> values = reals_of(column);
  for (Index i = 0; double& value : values_of<double>(result)) {
    value = function(values[i], i);
    ++i;
  }
  return result;
}

/// In the dtype that `model` has for it, if that holds the values.
void restore(Graph& graph, const std::string& name, Column values, const Property* model) {
  if (model != nullptr) {
    const DType dtype = model->data ? model->data->dtype : model->values.dtype;
    Column narrow = cast(values, dtype);
    if (!is_integer(dtype) ||
        std::ranges::equal(reals_of(narrow), reals_of(values),
                           [](double a, double b) { return std::abs(a - b) < 1e-6; }))
      values = std::move(narrow);
  }
  graph.replace_values(name, std::move(values));
}

/// Radii, covariances and outlines are in the coordinates' units, unless they state a length of
/// their own.
void move_shapes(Graph& graph, const GraphAxes& axes, const Lines& lines, const Graph* model) {
  std::map<std::size_t, double> by_entry;
  double volume = 1;
  for (const int axis : spatial_axes) {
    const auto& own = axes[axis];
    if (!own) continue;
    by_entry[own->entry.value_or(axis)] = lines[axis].factor;
    volume *= std::abs(lines[axis].factor);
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
    restore(graph, property->name, mapped(values, scaled),
            model != nullptr ? model->node_prop(property->name) : nullptr);
  }
}

Json& axis_entry(Graph& graph, const GraphAxis& axis) {
  return graph.metadata.member("axes").element(axis.entry.value_or(0));
}

/// Says that the coordinates count the voxels of `own`.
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

void check_inside(Graph& graph, const Info& image) {
  const GraphAxes axes = find_axes(graph);
  for (int axis = 0; axis < rank; ++axis) {
    if (!axes[axis] || !image.axes[axis].present) continue;
    const std::vector<double> values =
        axis == axis_t ? frames_of(graph) : coordinates_of(graph, axes[axis]);
    const double slack = axis == axis_t ? 0 : 1.5;
    const auto outside = [&](double value) {
      return !(value >= -slack && value <= static_cast<double>(image.shape[axis] - 1) + slack);
    };
    if (const auto first = std::ranges::find_if(values, outside); first != values.end()) {
      graph.notes.push_back(fmt::format(
          "the image does not hold {}, such as {} at {} = {:.6g} of {}.",
          counted(std::ranges::count_if(values, outside), "node"),
          graph.id_at(first - values.begin()), axis_names[axis], *first, image.shape[axis]));
      return;
    }
  }
}

void require_axes(const Graph& graph, const GraphAxes& axes, const Info& image) {
  for (const int axis : spatial_axes) {
    if (!axes[axis] && image.shape[axis] > 1 && graph.node_count() > 0)
      fail(ErrorKind::mismatch, "the graph has no axis {}, which the image has.", axis_names[axis]);
  }
}

/// Whether the stored coordinates are lengths, which the image gives no way to turn into voxels.
bool lacks_voxel_size(const GraphAxis& stated, const Info& image, int axis) {
  const Axis& own = image.axes[axis];
  const bool lengths =
      length_unit(stated.unit) &&
      (stated.scale ? stated.scale == 1 : !is_integer(stated.property->values.dtype));
  return lengths && image.shape[axis] > 1 && own.unit.empty() &&
         (!image.has_voxel_size || own.scale == 1);
}

}  // namespace

std::optional<Graph> calibrated(const Graph& graph, const Info& image) {
  const GraphAxes axes = find_axes(graph);
  std::optional<Graph> result;
  for (const int axis : spatial_axes) {
    const auto& own = axes[axis];
    if (!own || !own->entry || !image.axes[axis].present) continue;
    if (own->scale ? own->scale != 1 || !own->world_unit.starts_with("pixel")
                   : length_unit(own->unit).has_value())
      continue;
    if (!result) result = graph;
    state_voxels(*result, *own, image.axes[axis], "pixel");
  }
  return result;
}

Graph place_on(const Graph& graph, const Info& image, const Context& context) {
  Graph placed = move_onto(graph, image, image);
  for (const std::string& note : std::span(placed.notes).subspan(graph.notes.size()))
    context.note(note);
  return placed;
}

Graph move_onto(const Graph& graph, const Info& image, const Info& original) {
  const GraphAxes axes = find_axes(graph);
  require_axes(graph, axes, original);
  const Lines lines = lines_onto(&graph, image, original);
  Graph moved = graph;
  bool doubted = false;
  for (const int axis : spatial_axes) {
    const auto& own = axes[axis];
    if (!own || !image.axes[axis].present) continue;
    if (lacks_voxel_size(*own, original, axis) && !std::exchange(doubted, true)) {
      moved.notes.push_back(fmt::format(
          "the graph is in {0}s, but the image states no voxel size for {1}, so one {0} is taken "
          "as one voxel. Write the image with its size: voxmill convert IN OUT "
          "--voxel-size=Z,Y,X --unit=um.",
          length_unit(own->unit).value_or(""), axis_names[axis]));
    }
    if (!own->scale && length_unit(own->unit) && original.axes[axis].scale != 1 &&
        !is_integer(own->property->values.dtype) && !std::exchange(doubted, true)) {
      moved.notes.push_back(
          fmt::format("the graph states no scale, so it is taken to be in voxels. If it is in {}s, "
                      "give its axes a scale of 1.",
                      own->unit));
    }
    const Line line = lines[axis];
    if (line.moves()) {
      moved.replace_values(own->property->name,
                           mapped(own->property->values, [line](double c, Index /*row*/) {
                             return line.factor * c + line.shift;
                           }));
      moved.origin.clear();
    }
    if (line.moves() && !original.has_voxel_size && own->scale) {
      const Line world = line.inverse().then({*own->scale, own->offset});
      state_voxels(moved, *own,
                   {true, world.factor, world.shift, length_unit(own->world_unit).value_or("")},
                   "pixel");
    } else if (line.moves() || (original.has_voxel_size &&
                                (!own->scale || (own->scale == 1 && length_unit(own->unit))))) {
      state_voxels(moved, *own, image.axes[axis], "pixel");
    }
  }
  move_shapes(moved, axes, lines, nullptr);
  const std::vector<double> frames = frames_of(graph, &original.axes[axis_t]);
  if (const auto& time = axes[axis_t];
      time && needs_clock(graph) && seconds_in(original.axes[axis_t].unit)) {
    moved.replace_values(time->property->name, column_of(frames));
    state_voxels(moved, *time, original.axes[axis_t], "frame");
  }
  require_whole_frames(graph, frames);
  if (moved.origin.empty()) moved.metadata.erase("related_objects");  // those have the old grid
  check_inside(moved, image);
  return moved;
}

Graph move_back(const Graph& graph, const Info& image, const Info& original, const Graph* model) {
  const GraphAxes axes = find_axes(graph);
  require_axes(graph, axes, image);
  const GraphAxes before = model != nullptr ? find_axes(*model) : GraphAxes{};
  Lines lines = lines_onto(model, image, original);
  for (Line& line : lines) line = line.inverse();
  const Axis& clock = original.axes[axis_t];
  const auto& time = before[axis_t];
  if (model != nullptr && time && needs_clock(*model) && seconds_in(clock.unit)) {
    const double ratio = seconds_in(clock.unit).value_or(1) / seconds_in(time->unit).value_or(1);
    lines[axis_t] = {clock.scale * ratio, clock.translation * ratio - time->offset};
  }
  Graph moved = graph;
  moved.origin.clear();
  moved.notes.clear();
  moved.clock = clock;
  for (int axis = 0; axis < rank; ++axis) {
    const auto& own = axes[axis];
    const auto& old = before[axis];
    const Line line = lines[axis];
    if (!own || !image.axes[axis].present || (axis == axis_t && !line.moves())) continue;
    const auto back = [line](double c, Index /*row*/) {
      const double exact = line.factor * c + line.shift;
      return std::abs(exact - std::round(exact)) < 1e-9 ? std::round(exact) + 0.0 : exact;
    };
    const std::string& name = own->property->name;
    if (line.moves() || old)
      restore(moved, name, mapped(own->property->values, back), old ? old->property : nullptr);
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
  move_shapes(moved, axes, lines, model);
  return moved;
}

Graph reverse_time(const Graph& graph, Index frames, const Axis* clock) {
  const std::vector<double> own = frames_of(graph, clock);
  require_whole_frames(graph, own);
  const auto last = static_cast<double>(frames - 1);
  if (const auto late = std::ranges::find_if(own, [last](double frame) { return frame > last; });
      late != own.end()) {
    fail(ErrorKind::mismatch, "node {} is in frame {}, but there are only {} frames.",
         graph.id_at(late - own.begin()), *late, frames);
  }
  Graph reversed = graph;
  reversed.origin.clear();
  reversed.metadata.erase("related_objects");
  std::vector<const Property*> clocks = frame_counters(graph);
  if (const auto time = find_axes(graph).at(axis_t); time && !own.empty())
    clocks.push_back(time->property);
  for (const Property* property : clocks) {
    // Each runs evenly with the frames, at a rate that two of them tell.
    const std::vector<double> values = reals_of(property->values);
    const auto [low, high] = std::ranges::minmax_element(own);
    if (low == own.end()) continue;
    const double from_zero = *low > 0 ? values[low - own.begin()] / *low : 1;
    const double rate =
        *high > *low ? (values[high - own.begin()] - values[low - own.begin()]) / (*high - *low)
                     : from_zero;
    restore(reversed, property->name,
            mapped(property->values,
                   [&](double value, Index row) { return value + rate * (last - 2 * own[row]); }),
            property);
  }
  for (Column* pairs : {&reversed.edges, &reversed.rows}) {
    const Bytes from = bytes_of(*pairs);
    const Index size = item_size(pairs->dtype);
    Column swapped = make_column(pairs->dtype, pairs->shape);
    for (Index i = 0; i < size_of(swapped); ++i)
      std::memcpy(&bytes_of(swapped)[i * size], &from[(i ^ 1) * size], size);
    *pairs = std::move(swapped);
  }
  // TrackMate's figures of whole tracks no longer hold.
  if (!graph.metadata["extra"]["trackmate"].is_null())
    reversed.metadata.member("extra").member("trackmate").erase("track_features");
  return reversed;
}

}  // namespace voxmill::tracks

#include "tracks/axes.h"

#include "base/error.h"
#include "volume/units.h"

namespace voxmill::tracks {
namespace {

/// "x", "POSITION_X", "cell_x", "x_um" and the like. -1 for any other name.
int axis_by_name(std::string_view name) {
  std::string words = to_lower(name);
  std::ranges::replace_if(words, [](char c) { return c == '-' || c == ' ' || c == '.'; }, '_');
  for (const std::string_view word : split(words, '_')) {
    if (word == "t" || word == "time" || word == "frame") return axis_t;
    if (word == "z" || word == "y" || word == "x") return static_cast<int>(axis_names.find(word));
  }
  return -1;
}

int axis_by_hint(const Json& hints, const std::string& name) {
  for (const auto& [key, axis] : {std::pair("display_depth", axis_z),
                                  {"display_vertical", axis_y},
                                  {"display_horizontal", axis_x}}) {
    if (hints[key] == Json(name)) return axis;
  }
  return -1;
}

/// The reference library takes numbers in quotes too.
std::optional<double> number_in(const Json& value) {
  return value.is_number() ? value.real("") : to_real(value.string_or(""));
}

GraphAxis read_axis(const Graph& graph, std::size_t entry) {
  const Json& json = graph.metadata["axes"].items()[entry];
  const std::string unit = json["unit"].string_or("");
  GraphAxis axis{
      graph.node_prop(json["name"].string_or("")), entry, number_in(json["scale"]),
      number_in(json["offset"]).value_or(0),       unit,  json["scaled_unit"].string_or(unit)};
  if (axis.scale && !(std::isfinite(*axis.scale) && *axis.scale != 0))
    fail(ErrorKind::corrupt, "the axis '{}' has a scale of {}.", axis.property->name, *axis.scale);
  return axis;
}

}  // namespace

GraphAxes find_axes(const Graph& graph) {
  GraphAxes axes;
  const Json::Array& entries = graph.metadata["axes"].items();
  for (int axis = 0; axis < rank && entries.empty(); ++axis) {
    const Property* property = graph.node_prop(axis_names.substr(axis, 1));
    if (property == nullptr) property = graph.node_prop(std::string(1, "TCZYX"[axis]));
    if (property == nullptr && axis == axis_t) property = graph.node_prop("frame");
    if (axis != axis_c && property != nullptr && is_scalar_number(*property))
      axes.at(axis) = {property};
  }
  std::vector<std::size_t> unexplained;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const std::string name = entries[i]["name"].string_or("");
    const std::string type = entries[i]["type"].string_or("");
    int axis = type == "time" ? axis_t : axis_by_name(name);
    if (type == "space" && axis <= axis_t)
      axis = axis_by_hint(graph.metadata["display_hints"], name);
    if (type == "channel") continue;
    if (axis >= 0 && !axes.at(axis)) {
      axes.at(axis) = read_axis(graph, i);
    } else if (type == "space") {
      unexplained.push_back(i);
    }
  }
  for (int axis = axis_x; axis >= axis_z && !unexplained.empty(); --axis) {
    if (axes.at(axis)) continue;
    axes.at(axis) = read_axis(graph, unexplained.back());
    unexplained.pop_back();
  }
  return axes;
}

std::vector<double> coordinates_of(const Graph& graph, const std::optional<GraphAxis>& axis) {
  return axis ? reals_of(axis->property->values) : std::vector<double>(graph.node_count());
}

std::vector<const Property*> frame_counters(const Graph& graph) {
  const auto time = find_axes(graph).at(axis_t);
  std::vector<const Property*> counters;
  for (const std::string_view name : {"frame", "timepoint"}) {
    for (const Property& property : graph.node_props) {
      if (to_lower(property.name) == name && is_scalar_number(property) && !property.missing &&
          time && time->property != &property)
        counters.push_back(&property);
    }
  }
  return counters;
}

bool needs_clock(const Graph& graph) {
  const auto time = find_axes(graph).at(axis_t);
  return time && seconds_in(time->unit) && time->scale.value_or(1) == 1 &&
         !is_integer(time->property->values.dtype) && frame_counters(graph).empty();
}

std::vector<double> frames_of(const Graph& graph, const Axis* clock) {
  const auto time = find_axes(graph).at(axis_t);
  if (!time && graph.node_count() == 0) return {};
  if (!time) fail(ErrorKind::mismatch, "the graph has no time axis.");
  const auto seconds = seconds_in(time->unit);
  const auto counters = frame_counters(graph);
  if (!counters.empty() && (seconds || !is_integer(time->property->values.dtype)))
    return reals_of(counters[0]->values);
  std::vector<double> frames = reals_of(time->property->values);
  if (clock == nullptr && graph.clock) clock = &*graph.clock;
  const auto tick = clock != nullptr ? seconds_in(clock->unit) : std::nullopt;
  if (!seconds || !tick || !needs_clock(graph)) return frames;
  for (double& frame : frames) {
    frame = ((frame + time->offset) * *seconds / *tick - clock->translation) / clock->scale;
    if (std::abs(frame - std::round(frame)) < 1e-3) frame = std::round(frame);
  }
  return frames;
}

void require_whole_frames(const Graph& graph, std::span<const double> frames) {
  for (Index row = 0; row < std::ssize(frames); ++row) {
    if (!(frames[row] >= 0 && frames[row] < 0x1p31 && frames[row] == std::floor(frames[row]))) {
      fail(ErrorKind::mismatch,
           "node {} is at time {}, which is no frame's number. Give the graph a property 'frame'.",
           graph.id_at(row), frames[row]);
    }
  }
}

}  // namespace voxmill::tracks

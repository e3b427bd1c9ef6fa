#pragma once

#include "tasks/tracks/graph.h"
#include "volume/info.h"

namespace voxmill::tracks {

/// A node property that is a coordinate. World = stored * scale + offset.
struct GraphAxis {
  const Property* property = nullptr;
  std::optional<std::size_t> entry;  ///< In `axes`.
  std::optional<double> scale;
  double offset = 0;
  std::string unit;                  ///< Of the stored values.
  std::string world_unit;            ///< That, unless another is stated.
  bool has_offset = false;           ///< Whether the graph states one, if only 0.
  std::optional<double> voxel_size;  ///< Where the stored values are lengths and the graph says.
};

/// Which are t, z, y and x. They point into the graph.
using GraphAxes = std::array<std::optional<GraphAxis>, rank>;

/// By type, display hints and name; spatial axes that none of those explains are z, y, x in their
/// order. A graph without axes has the properties of those four names.
GraphAxes find_axes(const Graph& graph);

/// Gives a graph without `axes` those that find_axes finds.
void list_axes(Graph& graph);

/// The stored values; zeros if there is no such axis.
std::vector<double> coordinates_of(const Graph& graph, const std::optional<GraphAxis>& axis);

/// The properties that count frames beside a time axis that is in seconds or the like.
std::vector<const Property*> frame_counters(const Graph& graph);

/// Whether time is in seconds or the like, and nothing in the graph tells the frames. Integers are
/// frames whatever their unit says, unless they all lie several apart.
bool needs_clock(const Graph& graph);

/// Of each node. `clock` is the time axis of its image, if that is known. Throws if there is no
/// time.
std::vector<double> frames_of(const Graph& graph, const Axis* clock = nullptr);
/// Throws, naming the node, unless each is a whole number from `least` on.
std::vector<double> whole_frames_of(const Graph& graph, const Axis* clock = nullptr,
                                    double least = 0);

}  // namespace voxmill::tracks

#pragma once

#include "tasks/tracks/graph.h"
#include "volume/info.h"

namespace voxmill::tracks {

/// A node property that is a coordinate. World = stored * scale + offset.
struct GraphAxis {
  const Property* property = nullptr;
  std::optional<std::size_t> entry;  ///< Its index in the metadata's `axes`.
  std::optional<double> scale;
  double offset = 0;
  std::string unit;                  ///< The unit of the stored values.
  std::string world_unit;            ///< The unit after scaling, by default `unit`.
  bool has_offset = false;           ///< Whether the graph states an offset, even 0.
  std::optional<double> voxel_size;  ///< The voxel size that a graph of lengths states.
};

/// The axes t, z, y and x of a graph, as far as it has them. They point into the graph.
using GraphAxes = std::array<std::optional<GraphAxis>, rank>;

/// Recognises the axes by type, display hints and name. Other spatial axes are z, y and x in their
/// order. If the graph lists no axes, its properties t, z, y and x are taken.
GraphAxes find_axes(const Graph& graph);

/// Gives a graph without `axes` those that find_axes finds.
void list_axes(Graph& graph);

/// Returns the stored values, or zeros if there is no such axis.
std::vector<double> coordinates_of(const Graph& graph, const std::optional<GraphAxis>& axis);

/// Returns the properties that count frames beside a time axis that is in seconds or the like.
std::vector<const Property*> frame_counters(const Graph& graph);

/// Whether the frames can only be told from a clock, which is the time axis of the graph's image.
/// That is so if time is in seconds or the like, and no property counts frames. Integers are taken
/// as frames whatever their unit says, unless they all lie several apart.
bool needs_clock(const Graph& graph);

/// Returns the frame of each node. `clock` is the time axis of the image, if that is known. Throws
/// if the graph has no time axis.
std::vector<double> frames_of(const Graph& graph, const Axis* clock = nullptr);
/// Does the same, but throws unless each frame is a whole number of at least `least`.
std::vector<double> whole_frames_of(const Graph& graph, const Axis* clock = nullptr,
                                    double least = 0);

}  // namespace voxmill::tracks

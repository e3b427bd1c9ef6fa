#pragma once

#include "tasks/tracks/axes.h"

// What a graph's spatial coordinates count: voxels, or lengths.

namespace voxmill::tracks {

/// Whether a unit is "pixel", "px", "voxels" or the like.
bool is_pixel_unit(std::string_view unit);

/// Whether the stored coordinates are lengths, in a known unit or not.
bool counts_lengths(const GraphAxis& axis);

/// Whether the axes have a scale of 1 and no unit, so that they could be voxels or lengths.
bool lacks_unit(const Graph& graph);
/// Throws if the graph lacks a unit, unless voxels and lengths are the same in this image.
void require_unit(const Graph& graph, const Info& image);

/// Returns the graph with `units`, which is "pixel" or a length, in place of its own unit.
Graph with_units(const Graph& graph, const std::string& units);

}  // namespace voxmill::tracks

#pragma once

#include "tasks/tracks/axes.h"

// How a graph's frames line up with an image's. Each may begin some frames after the time 0 of the
// world: an image says so with its translation in time, and a graph with the offset of its time
// axis.

namespace voxmill::tracks {

/// Returns the frame of the world at which an image with this time axis begins.
inline double start_of(const Axis& clock) {
  return clock.translation / clock.scale;
}

/// Returns the frame of the graph at which the image begins. Throws if that cannot be told.
Index first_frame_in(const Graph& graph, const Info& image);

/// Adds `count` frames to the time axis, and to the properties that count frames beside it.
void shift_frames(Graph& graph, Index count);

/// Records in the metadata that the graph's frame 0 is the world's frame `start`.
void state_start(Graph& graph, double start);

/// Frame t becomes frames - 1 - t, and the edges are reversed.
Graph reverse_time(const Graph& graph, Index frames, const Axis* clock);

}  // namespace voxmill::tracks

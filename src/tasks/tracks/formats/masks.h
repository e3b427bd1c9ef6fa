#pragma once

#include "engine/context.h"
#include "tasks/tracks/graph.h"
#include "volume/chain.h"

// The label images that give a graph's nodes their shapes.

namespace voxmill::tracks {

struct Segmentation {
  Info info;  ///< Of all frames.
  /// The labels of one frame. Nothing if it has none.
  std::function<std::optional<Chain>(Index)> frame;
  std::vector<double> labels;  ///< Of each node, in its frame.
};

/// One TIFF of the Cell Tracking Challenge's, as a frame.
Chain open_mask(const Path& path);

/// The TIFFs that a graph was read with, or the labels that it names. Labels that are named but
/// gone are an error if `required`.
std::optional<Segmentation> find_segmentation(const Graph& graph, bool required);

/// For a GEFF that is written in `staged` and will lie at `target`: stores the masks that came from
/// the Cell Tracking Challenge's layout in it, and returns the graph with paths to its related
/// images that hold from there.
Graph carry_related(const Graph& graph, const Path& staged, const Path& target, int zarr_format,
                    Context& context);

}  // namespace voxmill::tracks

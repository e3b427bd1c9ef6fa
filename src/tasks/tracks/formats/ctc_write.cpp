#include <set>

#include "base/error.h"
#include "base/text.h"
#include "formats/tiff/writing/writer.h"
#include "tasks/tracks/extent.h"
#include "tasks/tracks/formats/formats.h"
#include "tasks/tracks/formats/labels.h"
#include "tasks/tracks/formats/masks.h"
#include "tasks/tracks/lengths.h"
#include "tasks/tracks/move.h"
#include "tasks/tracks/node_masks.h"
#include "volume/units.h"

namespace voxmill::tracks {
namespace {

/// Returns the values of `property` as labels, if each marks one run of links from frame to frame.
/// Such a label may end where nothing divides, as at a parent with one child.
std::optional<std::vector<Index>> labels_from(const Graph& graph, const Property* property,
                                              const std::vector<Index>& tracklets) {
  if (property == nullptr || !is_scalar_number(*property) || property->missing) return std::nullopt;
  std::vector<Index> labels;
  for (const double value : reals_of(property->values)) {
    if (!(value >= 1 && value < 0x1p32 && value == std::floor(value))) return std::nullopt;
    labels.push_back(static_cast<Index>(value));
  }
  Index runs = graph.node_count();
  for (const auto& [source, target] : graph.links())
    runs -= labels[source] == labels[target] && tracklets[source] == tracklets[target] ? 1 : 0;
  if (runs != std::ssize(std::set(labels.begin(), labels.end()))) return std::nullopt;
  return labels;
}

std::vector<Index> choose_labels(const Graph& graph, const std::vector<double>& frames) {
  std::vector<Index> tracklets = label_tracklets(graph, frames);
  for (const std::string& name : {graph.metadata["track_node_props"]["tracklet"].string_or(""),
                                  std::string("track_id"), std::string("tracklet_id")}) {
    if (auto labels = labels_from(graph, graph.node_prop(name), tracklets))
      return std::move(*labels);
  }
  return tracklets;
}

class MaskWriter {
 public:
  MaskWriter(const Graph& graph, const Info& image, const std::vector<Index>& labels,
             std::optional<Segmentation> segmentation)
      : graph_(graph),
        labels_(labels),
        segmentation_(std::move(segmentation)),
        masks_(NodeMasks::of(graph)),
        frame_(image) {
    if (masks_) masks_->require_axes_of(image);
    frame_.shape[axis_t] = frame_.shape[axis_c] = 1;
    frame_.axes[axis_t] = frame_.axes[axis_c] = {};
    frame_.channels.clear();
    frame_.dtype =
        labels.empty() || std::ranges::max(labels) <= 65535 ? DType::uint16 : DType::uint32;
    const GraphAxes axes = find_axes(graph);
    for (const int axis : spatial_axes) {
      centres_.at(axis) =
          coordinates_of(graph, image.axes[axis].present ? axes[axis] : std::nullopt);
      // Masks count voxels, also beside coordinates that were measured with a spacing.
      const std::optional<GraphAxis>& own = axes[axis];
      const double size = masks_ && own ? own->voxel_size.value_or(1) : 1;
      for (double& centre : centres_.at(axis)) centre /= size;
    }
  }

  /// Returns the rows of the nodes that have no mask of their own, and so became one voxel.
  std::vector<Index> write(Index frame, const std::vector<Index>& rows, const Path& path,
                           Context& context) const {
    const Column mask = segmentation_ ? relabel(*segmentation_, frame, rows, context) : paint(rows);
    std::vector<Index> marked = mark_unseen(rows, mask);
    const Column narrow = cast(mask, frame_.dtype);
    std::vector<Remark> ignored;
    TiffImage image{{frame_}};
    image.levels[0].name = path.stem();
    const SinkPtr sink = make_tiff_sinks({path, {image}}, ignored)[0][0];
    Worker worker;
    sink->begin();
    sink->write(View::dense(bytes_of(narrow).data(), frame_.dtype, Box::of(frame_.shape)), worker);
    sink->finish();
    return marked;
  }

 private:
  /// Returns the label that a node lies on, or else the one whose centroid it is, or else 0.
  Index label_at(Index row, const Column& mask,
                 const std::map<Index, std::array<double, 4>>& sums) const {
    const Index under = values_of<Index>(mask)[Box::of(frame_.shape).offset(voxel_of(row))];
    if (under != 0) return under;
    for (const auto& entry : sums) {
      const std::array<double, 4>& sum = entry.second;
      const auto is_near = [&](int axis) {
        return frame_.shape[axis] == 1 ||
               std::abs(sum.at(axis - axis_z) / sum[3] - centres_.at(axis)[row]) <= 1;
      };
      if (std::ranges::all_of(spatial_axes, is_near)) return entry.first;
    }
    return 0;
  }

  Shape voxel_of(Index row) const {
    Shape at{};
    for (const int axis : spatial_axes) {
      const double centre = centres_.at(axis)[row];
      if (!(centre > -1 && centre < static_cast<double>(frame_.shape[axis])))
        fail(ErrorKind::mismatch, "node {} lies outside the image, at {} = {}.", graph_.id_at(row),
             axis_names[axis], centre);
      at[axis] = std::clamp<Index>(std::llround(centre), 0, frame_.shape[axis] - 1);
    }
    return at;
  }

  Column relabel(const Segmentation& segmentation, Index frame, const std::vector<Index>& rows,
                 Context& context) const {
    const std::optional<Chain> own_mask = segmentation.frame(frame);
    if (!own_mask) return paint({});
    const Column mask = read_labels(*own_mask, 0, context, graph_.origin.native());
    std::map<Index, Index> renamed;
    const auto found = sum_positions(mask);
    for (const Index row : rows) {
      if (segmentation.labels.empty()) {
        renamed.emplace(label_at(row, mask, found), labels_[row]);  // The first node keeps it.
        continue;
      }
      const auto own = cast_voxel<Index>(segmentation.labels[row]);
      if (own == 0) continue;
      if (!found.contains(own) || !renamed.emplace(own, labels_[row]).second) {
        fail(
            ErrorKind::mismatch,
            "node {} has the label {}, which frame {} of its labels lacks or another node has too.",
            graph_.id_at(row), own, frame);
      }
    }
    for (Index& label : values_of<Index>(mask)) {
      const auto place = label == 0 ? renamed.end() : renamed.find(label);
      label = place == renamed.end() ? 0 : place->second;
    }
    return cast(mask, DType::uint32);
  }

  /// Where masks overlap, the later node has the voxel, as in tracksdata.
  Column paint(const std::vector<Index>& rows) const {
    const Shape& shape = frame_.shape;
    Column mask = make_column(DType::uint32, {shape[axis_z], shape[axis_y], shape[axis_x]});
    if (!masks_) return mask;
    for (const Index row : rows) masks_->paint(row, static_cast<std::uint32_t>(labels_[row]), mask);
    return mask;
  }

  std::vector<Index> unseen(const std::vector<Index>& rows, const Column& mask) const {
    std::set<Index> shown;
    for (std::uint32_t last = 0; const std::uint32_t label : values_of<std::uint32_t>(mask)) {
      if (label != std::exchange(last, label)) shown.insert(label);
    }
    std::vector<Index> lacking = rows;
    std::erase_if(lacking, [&](Index row) { return shown.contains(labels_[row]); });
    return lacking;
  }

  /// Gives the voxel that it lies in to each node that `mask` does not show, and returns those.
  std::vector<Index> mark_unseen(const std::vector<Index>& rows, const Column& mask) const {
    std::vector<Index> marked = segmentation_ || masks_ ? unseen(rows, mask) : rows;
    if (!marked.empty() && !find_axes(graph_).at(axis_x)) {
      fail({ErrorKind::mismatch, "mask_not_shown"},
           "node {} has neither a voxel of its own nor a position. Leave the node out, or set its "
           "property 'solution' to false.",
           graph_.id_at(marked[0]));
    }
    const Box all = Box::of(frame_.shape);
    std::map<Index, Index> robbed;  // For each label that has lost a voxel, the row that took it.
    for (const Index row : marked) {
      const Index earlier =
          std::exchange(values_of<std::uint32_t>(mask)[all.offset(voxel_of(row))], labels_[row]);
      if (earlier != 0) robbed[earlier] = row;
    }
    if (robbed.empty()) return marked;
    if (const std::vector<Index> lost = unseen(rows, mask); !lost.empty()) {
      fail(ErrorKind::mismatch,
           "nodes {} and {} lie in one voxel. Pass an image with smaller ones, as `like=`.",
           graph_.id_at(lost[0]), graph_.id_at(robbed.at(labels_[lost[0]])));
    }
    return marked;
  }

  const Graph& graph_;
  const std::vector<Index>& labels_;
  std::optional<Segmentation> segmentation_;
  std::optional<NodeMasks> masks_;
  Info frame_;
  std::array<std::vector<double>, rank> centres_;
};

/// Returns the smallest image that holds the stored coordinates.
Info bounding_image(const Graph& graph, const std::vector<double>& frames) {
  const GraphAxes axes = find_axes(graph);
  Info info;
  for (int axis = 0; axis < rank; ++axis) {
    const std::vector<double> stored =
        axis == axis_t ? std::vector<double>() : coordinates_of(graph, axes[axis]);
    const std::vector<double>& values = axis == axis_t ? frames : stored;
    const double last = std::round(finite_extremes(values).second);
    info.shape[axis] = std::max<Index>(cast_voxel<std::int32_t>(last), 0) + 1;
    info.axes[axis].present =
        axis >= axis_y || axis == axis_t ||
        (axes[axis] && std::ranges::any_of(values, [](double z) { return z != 0; }));
  }
  return info;
}

/// Returns the image that the nodes' masks were taken from, or else the smallest that holds them.
Info image_of_masks(const Graph& graph, const NodeMasks& masks, const std::vector<double>& frames) {
  Info info = bounding_image(graph, frames);
  for (const int axis : spatial_axes) {
    info.shape[axis] = 1;
    for (Index row = 0; row < graph.node_count(); ++row)
      info.shape[axis] = std::max(info.shape[axis], masks.box(row).end[axis]);
  }
  info.shape = recorded_shape(graph).value_or(info.shape);
  info.axes[axis_z].present = masks.dimensions() == 3;
  return info;
}

std::string tabulate(const Graph& graph, const std::vector<double>& frames,
                     const std::vector<Index>& labels) {
  struct Tracklet {
    Index first = 0;
    Index last = 0;
    Index parent = 0;
  };
  std::map<Index, Tracklet> tracklets;
  for (Index row = 0; row < graph.node_count(); ++row) {
    const auto frame = static_cast<Index>(frames[row]);
    Tracklet& own = tracklets.try_emplace(labels[row], Tracklet{frame, frame}).first->second;
    own = {std::min(own.first, frame), std::max(own.last, frame)};
  }
  for (const auto& [source, target] : graph.links()) {
    if (labels[source] != labels[target] &&
        std::exchange(tracklets[labels[target]].parent, labels[source]) != 0) {
      fail(ErrorKind::mismatch,
           "node {} has two predecessors, and the Cell Tracking Challenge has no merges.",
           graph.id_at(target));
    }
  }
  std::string table;
  for (const auto& [label, own] : tracklets)
    table += fmt::format("{} {} {} {}\n", label, own.first, own.last, own.parent);
  return table;
}

/// Labels that no property ties to the nodes serve only if the nodes can be placed in them.
std::optional<Segmentation> usable_labels(const Graph& graph, const std::optional<Info>& image,
                                          bool is_named, const Context& context) {
  const std::optional<RelatedLabels> related = find_related_labels(graph);
  if (!related || !related->node_prop.empty()) return find_segmentation(graph, !is_named);
  try {
    std::optional<Segmentation> labels = find_segmentation(graph, !is_named);
    if (!labels) return labels;
    if (image) {
      // A plain array of labels has its voxel size from the image.
      labels->info.shape[axis_c] = image->shape[axis_c];
      if (labels->info.shape != image->shape)
        fail(ErrorKind::mismatch, "their shape is not that of its image.");
      labels->info = *image;
    }
    move_onto(graph, labels->info, labels->info);
    return labels;
  } catch (const Error& error) {
    context.warn("labels_unused", "the graph's labels are not used: {}", error.what());
    return std::nullopt;
  }
}

}  // namespace

void write_ctc(const Graph& graph, const std::optional<Info>& image, bool is_named,
               const Path& folder, Context& context) {
  const std::optional<NodeMasks> masks = NodeMasks::of(graph);
  std::optional<Segmentation> segmentation =
      masks ? std::nullopt : usable_labels(graph, image, is_named, context);
  const std::optional<Info> like = segmentation ? segmentation->info : image;
  // With each node's label, or without positions, there is nothing to place.
  const bool knows_labels = segmentation && !segmentation->labels.empty();
  const bool has_positions = find_axes(graph).at(axis_x).has_value();
  const Graph placed =
      like && !knows_labels && has_positions ? place_on(graph, *like, context) : graph;
  const std::vector<double> frames = whole_frames_of(
      placed, like && seconds_in(like->axes[axis_t].unit) ? &like->axes[axis_t] : nullptr);
  const std::vector<Index> labels = choose_labels(placed, frames);
  write_text(folder / "res_track.txt", tabulate(placed, frames, labels));
  if (!has_positions && !segmentation && !masks) {
    context.warn("no_positions", "the nodes have no positions, so only the table is written.");
    return;
  }
  const Info info =
      like.value_or(masks ? image_of_masks(graph, *masks, frames) : bounding_image(placed, frames));
  if (!segmentation && !masks)
    context.warn("masks_without_labels",
                 "the graph has no labels, so each node is one voxel of its mask.");
  if (const auto x = find_axes(graph).at(axis_x); !like && !(masks && recorded_shape(graph))) {
    context.warn(
        "masks_without_image",
        "the masks are just large enough for the nodes: {}{}. To match an image, pass `like=`.",
        info.format(info.shape),
        x && !masks && counts_lengths(*x) ? ", with a voxel for each unit of their coordinates"
                                          : "");
  }
  check_size(info.shape, 4);
  if (info.byte_count() / item_size(info.dtype) > 64 * gibibyte && !like) {
    fail(ErrorKind::mismatch,
         "masks that hold these coordinates would be {}. Pass the image, as `like=`.",
         info.format(info.shape));
  }
  std::vector<std::vector<Index>> by_frame(info.shape[axis_t]);
  for (Index row = 0; row < placed.node_count(); ++row) {
    if (frames[row] >= static_cast<double>(by_frame.size()))
      fail(ErrorKind::mismatch, "node {} is in frame {}, but the image has {}.", placed.id_at(row),
           frames[row], by_frame.size());
    by_frame[static_cast<Index>(frames[row])].push_back(row);
  }
  const bool has_masks = segmentation || masks;
  const MaskWriter writer(placed, info, labels, std::move(segmentation));
  const Index count = std::ssize(by_frame);
  const Index bytes = product(info.shape) / count * 2;
  std::vector<Index> marked;
  for (Index frame = 0; frame < count; ++frame) {
    context.progress("writing", frame * bytes, count * bytes);
    const Path path = folder / fmt::format("mask{:0{}}.tif", frame, count > 1000 ? 4 : 3);
    const std::vector<Index> own = writer.write(frame, by_frame[frame], path, context);
    marked.insert(marked.end(), own.begin(), own.end());
  }
  if (has_masks && !marked.empty()) {
    context.warn("nodes_without_masks",
                 "a node without a mask of its own is written as one voxel. That concerns {}, and "
                 "first node {}.",
                 counted(std::ssize(marked), "node"), placed.id_at(marked[0]));
  }
}

}  // namespace voxmill::tracks

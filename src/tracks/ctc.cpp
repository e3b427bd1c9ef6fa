// The Cell Tracking Challenge's layout: a line "label first last parent" for each tracklet, and a
// TIFF of labels for each frame.

#include <numeric>
#include <sstream>

#include "base/error.h"
#include "engine/work.h"
#include "formats/open.h"
#include "formats/series.h"
#include "formats/tiff.h"
#include "tracks/formats.h"
#include "tracks/limits.h"
#include "tracks/move.h"

namespace voxmill::tracks {
namespace {

constexpr Index last_frame = Index{1} << 20;
/// A line stands for a node in each of its frames. Beyond the nodes of one longest tracklet, lines
/// may have so many on average.
constexpr Index most_mean_frames = 10'000;

struct Tracklet {
  Index first = 0;
  Index last = 0;
  Index parent = 0;
  Index line = 0;
  Index latest = 0;  ///< The id of its last node so far.
};

using Tracklets = std::map<Index, Tracklet>;

Tracklets read_tracklets(const Path& table) {
  std::string text = read_whole_text(table);
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  Tracklets tracklets;
  Index nodes = 0;
  for (Index line = 0; const std::string_view row : split(text, '\n')) {
    ++line;
    std::vector<Index> numbers;
    std::istringstream words{std::string(row)};
    for (std::string word; words >> word;) numbers.push_back(to_integer(word).value_or(-1));
    if (numbers.empty()) continue;
    if (numbers.size() != 4 || numbers[0] < 1 || numbers[1] < 0 || numbers[2] < numbers[1] ||
        numbers[3] < 0) {
      fail(ErrorKind::corrupt,
           "line {}: '{}' is not a label, its first frame, its last frame and its parent.", line,
           trim(row.substr(0, 60)));
    }
    if (numbers[2] > last_frame)
      fail(ErrorKind::unsupported, "line {}: it names frame {}; those up to {} are read.", line,
           numbers[2], last_frame);
    nodes += numbers[2] - numbers[1] + 1;
    if (!tracklets.emplace(numbers[0], Tracklet{numbers[1], numbers[2], numbers[3], line}).second)
      fail(ErrorKind::corrupt, "line {}: the label {} is there twice.", line, numbers[0]);
  }
  check_count(nodes, last_frame + most_mean_frames * std::ssize(tracklets),
              fmt::format("nodes in {}", counted(std::ssize(tracklets), "line")));
  for (const auto& [label, own] : tracklets) {
    const auto parent = tracklets.find(own.parent);
    if (own.parent != 0 && (parent == tracklets.end() || parent->second.last >= own.first)) {
      fail(ErrorKind::corrupt, "line {}: the parent {} of label {} {}.", own.line, own.parent,
           label, parent == tracklets.end() ? "has no line" : "does not end before it");
    }
  }
  return tracklets;
}

std::map<Index, Path> find_masks(const Path& folder) {
  std::map<Index, Path> masks;
  for (const Path& path : files_in(folder)) {
    const std::string name = to_lower(path.stem().native());
    const std::size_t digits = name.starts_with("mask")        ? 4
                               : name.starts_with("man_track") ? 9
                                                               : name.size();
    if (const auto frame = to_integer(name.substr(digits)); frame && is_tiff(path))
      masks[*frame] = path;
  }
  return masks;
}

/// One time point, whole, as int64.
Column read_labels(const Chain& image, Index frame, Context& context, std::string_view name) {
  const Box box = Box::of(image.info().shape).with(axis_t, {frame, frame + 1}).with(axis_c, {0, 1});
  Chain chain = image.then(make_slice(image.info(), box));
  chain = chain.then(make_cast(chain.info(), DType::int64));
  Column labels =
      make_column(DType::int64, {box.extent(axis_z), box.extent(axis_y), box.extent(axis_x)});
  const SinkPtr sink =
      make_memory_sink(View::dense(bytes_of(labels).data(), DType::int64, Box::of(box.shape())));
  Work({{chain, {{box.shape(), ones, sink}}, {}, "reading"}}, context, name).run();
  return labels;
}

/// For each label: the sums of z, y and x, and the count.
std::map<Index, std::array<double, 4>> sum_positions(const Column& labels) {
  std::map<Index, std::array<double, 4>> sums;
  const auto values = values_of<Index>(labels);
  const Index width = labels.shape[2];
  for (Index i = 0, end = 0; i < std::ssize(values); i = end) {
    end = i + 1;
    while (end % width != 0 && values[end] == values[i]) ++end;
    if (values[i] == 0) continue;
    const Index row = i / width;
    const Index plane = row / labels.shape[1];
    const auto count = static_cast<double>(end - i);
    const std::array means{static_cast<double>(plane), static_cast<double>(row % labels.shape[1]),
                           static_cast<double>(i % width) + (count - 1) / 2, 1.0};
    auto& sum = sums[values[i]];
    for (std::size_t k = 0; k < sum.size(); ++k) sum[k] += count * means[k];
  }
  return sums;
}

/// A graph's own segmentation: the image, and each node's label in it.
struct Segmentation {
  Opened image;
  std::vector<double> labels;
};

std::optional<Segmentation> find_segmentation(const Graph& graph) {
  for (const Json& related : graph.metadata["related_objects"].items()) {
    const Path path = graph.path_of(related);
    if (related["type"] != Json("labels") || graph.origin.empty() || !is_present(path)) continue;
    const Property* const property =
        graph.node_prop(related["node_prop"].string_or(related["label_prop"].string_or("")));
    if (property == nullptr || !is_scalar_number(*property)) continue;
    return Segmentation{open_time_lapse(path), reals_of(property->values)};
  }
  return std::nullopt;
}

class MaskWriter {
 public:
  MaskWriter(const Graph& graph, const Info& image, const std::vector<Index>& labels,
             std::optional<Segmentation> segmentation)
      : graph_(graph), labels_(labels), segmentation_(std::move(segmentation)), frame_(image) {
    frame_.shape[axis_t] = frame_.shape[axis_c] = 1;
    frame_.axes[axis_t] = frame_.axes[axis_c] = {};
    frame_.channel_names.clear();
    frame_.dtype =
        labels.empty() || std::ranges::max(labels) <= 65535 ? DType::uint16 : DType::uint32;
    const GraphAxes axes = find_axes(graph);
    for (const int axis : spatial_axes) {
      centres_.at(axis) =
          coordinates_of(graph, image.axes[axis].present ? axes[axis] : std::nullopt);
    }
  }

  void write(Index frame, const std::vector<Index>& rows, const Path& path,
             Context& context) const {
    const Column mask = segmentation_ ? relabel(*segmentation_, frame, rows, context) : mark(rows);
    const Column narrow = cast(mask, frame_.dtype);
    std::vector<std::string> unheard;
    const SinkPtr sink = make_ome_tiff_sink(path, frame_, path.stem().native(), unheard);
    Worker worker;
    sink->begin();
    sink->write(View::dense(bytes_of(narrow).data(), frame_.dtype, Box::of(frame_.shape)), worker);
    sink->finish();
  }

 private:
  Column relabel(const Segmentation& segmentation, Index frame, const std::vector<Index>& rows,
                 Context& context) const {
    Column mask = read_labels(segmentation.image.volume, frame, context, graph_.origin.native());
    std::map<Index, Index> renamed;
    const auto found = sum_positions(mask);
    for (const Index row : rows) {
      const auto own = cast_voxel<Index>(segmentation.labels[row]);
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
    return mask;
  }

  Column mark(const std::vector<Index>& rows) const {
    const Box all = Box::of(frame_.shape);
    Column mask = make_column(DType::uint32, {all.size()});
    for (const Index row : rows) {
      Shape at{};
      for (const int axis : spatial_axes) {
        const double centre = centres_.at(axis)[row];
        if (!(centre > -1 && centre < static_cast<double>(all.end[axis])))
          fail(ErrorKind::mismatch, "node {} lies outside the image, at {} = {}.",
               graph_.id_at(row), axis_names[axis], centre);
        at[axis] = std::clamp<Index>(std::llround(centre), 0, all.end[axis] - 1);
      }
      const Index earlier =
          std::exchange(values_of<std::uint32_t>(mask)[all.offset(at)], labels_[row]);
      if (earlier == 0) continue;
      const Index other = *std::ranges::find(rows, earlier, [&](Index i) { return labels_[i]; });
      fail(ErrorKind::mismatch,
           "nodes {} and {} lie in one voxel. Pass an image with smaller ones, as --like.",
           graph_.id_at(other), graph_.id_at(row));
    }
    return mask;
  }

  const Graph& graph_;
  const std::vector<Index>& labels_;
  std::optional<Segmentation> segmentation_;
  Info frame_;
  std::array<std::vector<double>, rank> centres_;
};

/// The least image that holds the stored coordinates.
Info image_round(const Graph& graph, const std::vector<double>& frames) {
  const GraphAxes axes = find_axes(graph);
  Info info;
  for (int axis = 0; axis < rank; ++axis) {
    const std::vector<double> values = axis == axis_t ? frames : coordinates_of(graph, axes[axis]);
    info.shape[axis] =
        values.empty()
            ? 1
            : std::max<Index>(cast_voxel<std::int32_t>(std::round(std::ranges::max(values))), 0) +
                  1;
    info.axes[axis].present =
        axis >= axis_y || axis == axis_t ||
        (axes[axis] && std::ranges::any_of(values, [](double z) { return z != 0; }));
  }
  return info;
}

std::string tabulate(const Graph& graph, const std::vector<double>& frames,
                     const std::vector<Index>& labels) {
  Tracklets tracklets;
  for (Index row = 0; row < graph.node_count(); ++row) {
    const auto frame = static_cast<Index>(frames[row]);
    Tracklet& own = tracklets.try_emplace(labels[row], Tracklet{frame, frame}).first->second;
    own = {std::min(own.first, frame), std::max(own.last, frame)};
  }
  for (const auto& [source, target] : graph.links()) {
    if (frames[target] <= frames[source])
      fail(ErrorKind::mismatch, "the edge from {} to {} does not lead to a later frame.",
           graph.id_at(source), graph.id_at(target));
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

}  // namespace

Path find_ctc_table(const Path& folder) {
  for (const char* const name : {"res_track.txt", "man_track.txt", "TRA/man_track.txt"}) {
    if (is_file(folder / name)) return folder / name;
  }
  return {};
}

Graph read_ctc(const Path& table, Context& context) {
  Tracklets tracklets = read_tracklets(table);
  const std::map<Index, Path> masks = find_masks(parent_folder(table));
  std::map<Index, std::vector<Index>> by_frame;
  for (const auto& [frame, path] : masks) by_frame[frame];
  for (const auto& [label, own] : tracklets) {
    for (Index frame = own.first; frame <= own.last; ++frame) by_frame[frame].push_back(label);
  }
  Graph graph{.format = "ctc"};
  std::vector<Index> times;
  std::vector<Index> labels;
  std::vector<Index> ends;
  std::array<std::vector<double>, 3> centres;
  bool deep = false;
  for (const auto& [frame, expected] : by_frame) {
    if (!masks.empty() && !masks.contains(frame))
      fail(ErrorKind::not_found, "label {} is in frame {}, which has no TIFF.", expected.at(0),
           frame);
    std::map<Index, std::array<double, 4>> sums;
    if (!masks.empty()) {
      const Path& path = masks.at(frame);
      Opened mask = open_input(path, {});
      if (mask.stored.dimensions.size() == 3) mask = open_input(path, {.axes = "zyx"});
      deep = deep || mask.volume.info().shape[axis_z] > 1;
      sums = sum_positions(read_labels(mask.volume, 0, context, path.native()));
    }
    for (const Index label : expected) {
      Tracklet& own = tracklets[label];
      const auto sum = sums.extract(label);
      if (!masks.empty() && sum.empty())
        fail(ErrorKind::corrupt, "line {}: label {} is not in {}.", own.line, label,
             masks.at(frame).filename().native());
      for (std::size_t k = 0; k < centres.size() && !sum.empty(); ++k)
        centres.at(k).push_back(sum.mapped().at(k) / sum.mapped()[3]);
      const Index id = std::ssize(times) + 1;
      const Index before = frame > own.first ? own.latest
                           : own.parent != 0 ? tracklets[own.parent].latest
                                             : 0;
      if (before != 0) ends.insert(ends.end(), {before, id});
      own.latest = id;
      times.push_back(frame);
      labels.push_back(label);
    }
    if (!sums.empty())
      fail(ErrorKind::corrupt, "{} has the label {}, which no line puts in frame {}.",
           masks.at(frame).filename().native(), sums.begin()->first, frame);
  }
  std::vector<Index> ids(times.size());
  std::iota(ids.begin(), ids.end(), 1);
  graph.ids = column_of(ids);
  graph.edges = column_of_pairs(ends);
  graph.node_props.push_back({"t", column_of(times)});
  graph.metadata.member("axes").push_back(make_axis("t", "time", "frame"));
  for (std::size_t k = deep ? 0 : 1; k < centres.size() && !masks.empty(); ++k) {
    graph.node_props.push_back({std::string(1, "zyx"[k]), column_of(centres.at(k))});
    graph.metadata.member("axes").push_back(
        make_axis(graph.node_props.back().name, "space", "pixel"));
  }
  graph.node_props.push_back({"track_id", column_of(labels)});
  if (masks.empty())
    graph.notes.emplace_back(
        "there are no TIFFs of labels beside the table, so the nodes have no positions.");
  complete(graph);
  return graph;
}

void write_ctc(const Graph& graph, const std::optional<Info>& image, const Path& folder,
               Context& context) {
  std::optional<Segmentation> segmentation = find_segmentation(graph);
  const std::optional<Info> like = segmentation ? segmentation->image.volume.info() : image;
  const Graph placed = like ? move_onto(graph, *like, *like) : graph;
  const std::vector<double> frames = frames_of(placed);
  require_whole_frames(placed, frames);
  const std::vector<Index> labels = label_tracklets(placed, frames);
  write_text(folder / "res_track.txt", tabulate(placed, frames, labels));
  if (!find_axes(graph).at(axis_x) && !segmentation) {
    context.note("the nodes have no positions, so only the table is written.");
    return;
  }
  const Info info = like.value_or(image_round(placed, frames));
  if (!segmentation)
    context.note("the graph has no labels, so each node is one voxel of its mask.");
  if (!like)
    context.note(fmt::format(
        "the masks are just large enough for the nodes: {}. To match an image, pass --like.",
        info.format(info.shape)));
  check_size(info.shape, 4);
  if (info.byte_count() / item_size(info.dtype) > 64 * gibibyte && !like) {
    fail(ErrorKind::mismatch,
         "masks that hold these coordinates would be {}. Pass the image, as --like.",
         info.format(info.shape));
  }
  std::vector<std::vector<Index>> by_frame(info.shape[axis_t]);
  for (Index row = 0; row < placed.node_count(); ++row) {
    if (frames[row] >= static_cast<double>(by_frame.size()))
      fail(ErrorKind::mismatch, "node {} is in frame {}, but the image has {}.", placed.id_at(row),
           frames[row], by_frame.size());
    by_frame[static_cast<Index>(frames[row])].push_back(row);
  }
  const MaskWriter writer(placed, info, labels, std::move(segmentation));
  const Index count = std::ssize(by_frame);
  const Index bytes = product(info.shape) / count * 2;
  for (Index frame = 0; frame < count; ++frame) {
    context.progress("writing", frame * bytes, count * bytes);
    writer.write(frame, by_frame[frame],
                 folder / fmt::format("mask{:0{}}.tif", frame, count > 1000 ? 4 : 3), context);
  }
}

}  // namespace voxmill::tracks

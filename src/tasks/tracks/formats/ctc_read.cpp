// The Cell Tracking Challenge's layout: a line "label first last parent" for each tracklet, and a
// TIFF of labels for each frame.

#include <numeric>

#include "base/error.h"
#include "formats/series.h"
#include "formats/tiff/tiff.h"
#include "tasks/tracks/formats/formats.h"
#include "tasks/tracks/formats/labels.h"
#include "tasks/tracks/formats/masks.h"
#include "tasks/tracks/limits.h"
#include "text/saved_text.h"

namespace voxmill::tracks {
namespace {

constexpr Index last_frame = Index{1} << 20;
/// A line makes a node in each of its frames, so a short file could fill the memory. One line may
/// span all frames, and the others this many on average.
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
  const std::string text = read_saved_text(table);
  Tracklets tracklets;
  Index nodes = 0;
  for (Index line = 0; const std::string_view row : split(text, '\n')) {
    ++line;
    std::vector<Index> numbers;
    for (const std::string& word : words_of(row)) numbers.push_back(to_integer(word).value_or(-1));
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
    if (const auto frame = to_integer(name.substr(digits));
        frame && *frame >= 0 && *frame <= last_frame && is_tiff(path))
      masks[*frame] = path;
  }
  return masks;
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
  bool has_depth = false;
  for (const auto& [frame, expected] : by_frame) {
    if (!masks.empty() && !masks.contains(frame))
      fail(ErrorKind::not_found, "label {} is in frame {}, which has no TIFF.", expected.at(0),
           frame);
    std::map<Index, std::array<double, 4>> sums;
    if (!masks.empty()) {
      const Path& path = masks.at(frame);
      const Chain mask = open_mask(path);
      has_depth = has_depth || mask.info().shape[axis_z] > 1;
      sums = sum_positions(read_labels(mask, 0, context, path.native()));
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
  for (std::size_t k = has_depth ? 0 : 1; k < centres.size() && !masks.empty(); ++k) {
    graph.node_props.push_back({std::string(1, "zyx"[k]), column_of(centres.at(k))});
    graph.metadata.member("axes").push_back(
        make_axis(graph.node_props.back().name, "space", "pixel"));
  }
  graph.node_props.push_back({"track_id", column_of(labels)});
  for (const auto& [frame, path] : masks) graph.masks[frame] = std::filesystem::absolute(path);
  if (masks.empty())
    graph.notes.push_back(make_warning(
        "no_positions",
        "there are no TIFFs of labels beside the table, so the nodes have no positions."));
  complete(graph);
  return graph;
}

}  // namespace voxmill::tracks

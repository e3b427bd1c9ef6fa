#pragma once

#include "voxmill/volume.h"

namespace voxmill {

enum class Elements : std::uint8_t {
  numbers,
  text,   ///< Strings of UTF-32, padded with zeros: uint32 along one more, last axis.
  bytes,  ///< Likewise, uint8.
};

/// A dense array in C order that nobody changes. Its first axis runs over nodes or edges.
struct Column {
  DType dtype = DType::int64;
  std::vector<std::int64_t> shape{0};
  std::shared_ptr<const void> data;
  Elements elements = Elements::numbers;
};

struct Property {
  std::string name;
  /// If `data` is set, each row is an offset into that and then a shape, as uint64.
  Column values;
  std::optional<Column> missing;  ///< True where a row has no value.
  std::optional<Column> data;     ///< Of a property of variable length.
};

struct TrackReadOptions {
  std::string dataset;  ///< Which one, of a submission table that has several.
  /// "pixel" or a length such as "um": what z, y and x count, in place of what the graph states.
  std::string units;
};

struct TrackWriteOptions {
  /// geff, trackmate, ctc, csv or submission. Default: trackmate for .xml, csv for .csv, else geff.
  std::string format;
  int zarr_format = 0;  ///< 2 or 3. Default: that of the group written into, or the input's, or 3.
  std::string dataset;  ///< In a submission table. Default: the input's name.
  /// For ctc and submission, the time-lapse whose voxels count. Default: the graph's own, if it has
  /// one. For GEFF, the image whose geometry axes in pixels take.
  std::filesystem::path like;
  bool overwrite = false;
  std::string units;  ///< The unit of the positions, as in TrackReadOptions.
};

struct TrackCounts {
  std::int64_t nodes = 0;
  std::int64_t edges = 0;
  std::int64_t divisions = 0;  ///< Nodes with two or more successors.
  std::int64_t tracklets = 0;
  std::int64_t lineages = 0;
};

/// A graph of detections, as columns in memory. An immutable value, whose ids are unique and whose
/// edges each join two of its nodes, once.
class VOXMILL_API Tracks {
 public:
  struct State;
  explicit Tracks(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  /// `edges` are pairs of ids. `metadata` is GEFF's, as JSON; what it lacks is filled in, and
  /// without axes the properties t, z, y and x become those.
  Tracks(const Column& node_ids, const Column& edges, std::vector<Property> node_props = {},
         std::vector<Property> edge_props = {}, const std::string& metadata = {});

  const Column& node_ids() const;
  const Column& edges() const;
  const std::vector<Property>& node_props() const;
  const std::vector<Property>& edge_props() const;
  std::string metadata() const;
  /// What a user should know of the input.
  std::vector<Remark> notes() const;

  /// The edges as pairs of rows, int64. Those of an undirected graph run forwards in time.
  Column links() const;
  /// For each node, float64: its frame, and then its stored z, y and x, as far as it has them.
  Column positions() const;
  /// For each node, int64, from 1. An edge continues a tracklet exactly when its source has one
  /// successor and its target one predecessor.
  Column tracklets() const;
  /// Likewise, the weakly connected components.
  Column lineages() const;
  TrackCounts counts() const;
  Description describe() const;

  /// The tracking result alone: without nodes and edges whose property `solution` is false, and
  /// without what TrackMate's filters hide. Throws if an edge does not lead to a later frame.
  Tracks solution() const;

  /// Frame t becomes frames - 1 - t, and edges turn round. By default, the number of frames is that
  /// of the graph's own time-lapse.
  Tracks reverse_time(std::optional<std::int64_t> frames = {}) const;

  /// From the coordinates that the graph has beside `original` to the voxels of `image`, which
  /// steps made from that. Nodes outside are left out.
  Tracks moved_onto(const Volume& image, const Volume& original) const;
  /// The inverse, for a graph in the voxels of `image`: to the coordinates and dtypes of `model`,
  /// or without one to the voxels of `original`.
  Tracks moved_back(const Volume& image, const Volume& original,
                    const std::optional<Tracks>& model = {}) const;

  /// The output appears whole or not at all.
  void write(const std::filesystem::path& path, const TrackWriteOptions& options = {},
             const RunOptions& run = {}) const;

 private:
  friend State;
  std::shared_ptr<const State> state_;
};

/// Reads GEFF of any version, TrackMate XML, the Cell Tracking Challenge's layout, CSV or a
/// submission table.
VOXMILL_API Tracks read_tracks(const std::filesystem::path& path,
                               const TrackReadOptions& options = {}, const RunOptions& run = {});

/// Reads and writes. A folder of graphs becomes one submission table, and a table of several
/// datasets a folder of graphs. Returns how many graphs there were.
VOXMILL_API std::int64_t convert_tracks(const std::filesystem::path& input,
                                        const std::filesystem::path& output,
                                        const TrackWriteOptions& options = {},
                                        const RunOptions& run = {});

/// NAME.zarr, and NAME.geff beside it.
struct DatasetPaths {
  std::string name;
  std::filesystem::path image;
  std::filesystem::path tracks;  ///< Empty if there is none.
};

/// By either path, or by NAME. Throws if the image is missing, or a graph that is named or
/// required.
VOXMILL_API DatasetPaths find_dataset(const std::filesystem::path& path,
                                      bool require_tracks = false);
/// In natural order.
VOXMILL_API std::vector<DatasetPaths> list_datasets(const std::filesystem::path& folder,
                                                    bool require_tracks = false);

}  // namespace voxmill

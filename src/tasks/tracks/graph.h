#pragma once

#include "base/file.h"
#include "base/json/json.h"
#include "columns/column.h"
#include "volume/info.h"

namespace voxmill::tracks {

/// Rows of a source and a target.
using Link = std::array<Index, 2>;

struct Graph {
  Column ids;
  Column edges;
  std::vector<Property> node_props;
  std::vector<Property> edge_props;
  Json metadata = Json::Object{};  ///< The object under "geff", in the current version.

  /// What else a GEFF had: attributes by the key of their group or array, and graphs inside it.
  std::map<std::string, Json> attributes;
  std::vector<Graph> nested;  ///< Each is called by its `name`.

  Path origin;       ///< Empty unless it was read, and still has the coordinates that it had there.
  std::string name;  ///< Of its dataset.
  std::string format;
  int zarr_format = 0;
  std::optional<Axis> clock;  ///< The time axis of its image, if the frames need that.
  std::vector<Remark> notes;
  std::map<Index, Path> masks;  ///< By frame, the TIFFs of labels that it was read with.
  bool is_part = false;         ///< Whether nodes or edges of the original were left out.

  /// Set by `complete`.
  Column rows;

  Index node_count() const { return rows_of(ids); }
  std::span<const Link> links() const {
    return {static_cast<const Link*>(rows.data.get()), static_cast<std::size_t>(rows_of(rows))};
  }
  std::string id_at(Index row) const { return text_at(ids, row); }
  /// Null if there is none.
  const Property* node_prop(std::string_view wanted) const;
  /// Of an entry of `related_objects`.
  Path path_of(const Json& related) const;
  /// In place of the values of a property that exists. Its metadata and its axis follow.
  void replace_values(std::string_view wanted, Column values);
  /// For a graph whose coordinates have changed, so that its own images no longer fit it.
  void forget_origin();
};

inline constexpr std::string_view geff_version = "1.3";

/// Checks the columns and the edges, finds the edges' rows, and brings the metadata into step with
/// the columns. Errors name the id or the property.
void complete(Graph& graph);

/// An entry of `axes`. An empty unit is none.
Json make_axis(std::string_view name, std::string_view type, std::string_view unit = {});

/// Whether a Zarr group can have this name.
bool is_member_name(std::string_view name);

/// For each node, from 1 in the order of the rows. With `frames`, a tracklet also ends at a gap.
std::vector<Index> label_tracklets(const Graph& graph, std::span<const double> frames = {});
std::vector<Index> label_lineages(const Graph& graph);
TrackCounts count(const Graph& graph);

}  // namespace voxmill::tracks

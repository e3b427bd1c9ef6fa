// Reads tables with a row for each node, and submission tables, which have one for each edge too.

#include <map>
#include <unordered_map>

#include "base/error.h"
#include "tasks/tracks/formats/formats.h"
#include "tasks/tracks/lengths.h"
#include "tasks/tracks/limits.h"
#include "text/csv_table.h"
#include "text/numbers.h"
#include "volume/units.h"

namespace voxmill::tracks {
namespace {

using FoundColumn = std::optional<std::size_t>;
using Coordinates = std::vector<std::pair<std::string, std::size_t>>;

Coordinates find_coordinates(const CsvTable& table) {
  const std::array<std::pair<std::string, FoundColumn>, 4> all{
      {{"t", table.find({"t", "frame", "timepoint", "timeindex", "time", "positiont"})},
       {"z", table.find({"z", "positionz", "posz", "centroidz"})},
       {"y", table.find({"y", "positiony", "posy", "centroidy"})},
       {"x", table.find({"x", "positionx", "posx", "centroidx"})}}};
  Coordinates found;
  for (const auto& [name, place] : all) {
    if (place) found.emplace_back(name, *place);
  }
  return found;
}

bool is_header(const CsvTable& table) {
  const Coordinates found = find_coordinates(table);
  if (table.find({"rowtype"}) || (table.find({"id", "nodeid"}) && table.find({"parentid"})))
    return true;
  return found.size() >= 3 && found.front().first == "t" && found.back().first == "x";
}

/// Imaris' table of positions has a column for the unit, and two that say what a row is.
bool is_from_imaris(const CsvTable& table) {
  return table.find({"positionx"}) &&
         (table.find({"unit"}) || (table.find({"category"}) && table.find({"collection"})));
}

/// Returns the spatial unit that a column 'Unit' gives all rows, or nothing if there is none.
std::string unit_in_rows(const CsvTable& table) {
  const FoundColumn column = table.find({"unit"});
  const auto unit_at = [&](Index row) {
    const std::string& text = table.cell(row, column.value_or(0)).text;
    // A bare letter there more likely names a group than angstroms or meters.
    return is_pixel_unit(text) ? "pixel" : text.size() > 1 ? length_unit(text).value_or("") : "";
  };
  if (!column || table.rows() == 0) return {};
  std::string unit = unit_at(0);
  for (Index row = 1; row < table.rows() && !unit.empty(); ++row) {
    if (unit_at(row) != unit)
      table.refuse(row, *column, "differs from the first row's. Give all rows one unit");
  }
  return unit;
}

/// A scale marks world coordinates. Without a unit it leaves open what they count: TrackMate and
/// Imaris write either pixels or lengths under the same names.
Json space_axis(const CsvTable& table, const std::string& name, std::size_t column) {
  const std::string given = table.unit(column).empty() ? unit_in_rows(table) : table.unit(column);
  if (is_pixel_unit(given)) return make_axis(name, "space", "pixel");
  Json axis = make_axis(name, "space", length_unit(given).value_or(""));
  if (!given.empty() || CsvTable::key_of(table.names()[column]).starts_with("position"))
    axis.member("scale") = 1.0;
  return axis;
}

/// Imaris counts its time points from 1. A table with a 0 among them has been renumbered.
void count_frames_from_zero(const CsvTable& table, std::size_t column, Property& time) {
  const std::string key = CsvTable::key_of(table.names()[column]);
  if ((key != "time" && key != "timeindex") || !table.unit(column).empty()) return;
  const auto is_count = [](double value) { return value >= 1 && value == std::floor(value); };
  if (!std::ranges::all_of(reals_of(time.values), is_count)) return;
  time.values = in_dtype_of(
      mapped(time.values, [](double value, Index /*row*/) { return value - 1; }), &time);
}

/// A column holds numbers if all its cells do, and otherwise text. Quotes mark text, unless the
/// column `plain`, which surely holds numbers, has them too.
Property read_property(const CsvTable& table, std::string name, std::size_t column,
                       std::size_t plain) {
  PropertyBuilder builder(std::move(name));
  bool numeric = true;
  for (Index row = 0; row < table.rows() && numeric; ++row) {
    const CsvCell& own = table.cell(row, column);
    const bool marked =
        own.quoted && !table.cell(row, plain).quoted && own.text.find(',') == std::string::npos;
    const bool padded = own.text.size() > 1 && own.text[0] == '0' &&
                        std::isdigit(static_cast<unsigned char>(own.text[1])) != 0;
    numeric =
        !marked && !padded && (table.is_blank(row, column) || to_real(plain_number(own.text)));
  }
  for (Index row = 0; row < table.rows(); ++row) {
    const CsvCell& own = table.cell(row, column);
    if (numeric && !table.is_blank(row, column))
      builder.set(row, table.as_number(row, column).value_or(""));
    if (!numeric && (!own.text.empty() || (own.quoted && !table.cell(row, plain).quoted)))
      builder.set(row, std::string(unguarded(own.text)));
  }
  return numeric ? builder.numbers_or_text(table.rows()) : builder.text(table.rows());
}

/// Gathers nodes and edges from the rows of a table.
class GraphBuilder {
 public:
  GraphBuilder(const CsvTable& table, const Coordinates& coordinates)
      : table_(table), coordinates_(coordinates) {
    for (const auto& [name, column] : coordinates) values_.emplace_back(name);
  }

  void add_node(Index row, Index id, bool large) {
    const auto [earlier, added] = rows_.emplace(id, row);
    large_ = large_ || large;
    if (!added)
      fail(ErrorKind::corrupt, "line {}: the id {} is that of line {} too.", table_.line(row),
           id_text(id), table_.line(earlier->second));
    for (std::size_t k = 0; k < values_.size(); ++k)
      values_[k].set(std::ssize(ids_), table_.number(row, coordinates_[k].second));
    ids_.push_back(id);
  }

  void add_node(Index row, std::size_t column) {
    const Index id = table_.whole_number(row, column);
    add_node(
        row, id,
        id < 0 && std::isdigit(static_cast<unsigned char>(table_.cell(row, column).text[0])) != 0);
  }

  bool has(Index id) const { return rows_.contains(id); }

  /// All nodes must have been added before.
  void add_edge(Index row, Index source, Index target) {
    for (const Index end : {source, target}) {
      if (!has(end))
        fail(ErrorKind::corrupt, "line {}: the edge from {} to {} dangles: there is no node {}.",
             table_.line(row), id_text(source), id_text(target), id_text(end));
    }
    if (source == target)
      fail(ErrorKind::corrupt, "line {}: an edge leads from node {} to itself.", table_.line(row),
           id_text(source));
    ends_.insert(ends_.end(), {source, target});
  }

  Graph graph(std::string format) const {
    Graph result{
        .ids = column_of(ids_), .edges = column_of_pairs(ends_), .format = std::move(format)};
    if (large_) result.ids.dtype = result.edges.dtype = DType::uint64;
    for (std::size_t k = 0; k < values_.size(); ++k) {
      const auto& [name, column] = coordinates_[k];
      Json axis = name == "t" ? make_axis(name, "time", time_unit(table_.unit(column)).value_or(""))
                              : space_axis(table_, name, column);
      const bool physical = axis["unit"].is_string() && axis["unit"] != Json("pixel");
      result.node_props.push_back(values_[k].numbers_or_text(std::ssize(ids_), physical));
      if (name == "t" && is_from_imaris(table_))
        count_frames_from_zero(table_, column, result.node_props.back());
      result.metadata.member("axes").push_back(std::move(axis));
    }
    return result;
  }

 private:
  std::string id_text(Index id) const {
    return large_ ? fmt::to_string(static_cast<std::uint64_t>(id)) : fmt::to_string(id);
  }

  const CsvTable& table_;
  const Coordinates& coordinates_;
  std::vector<PropertyBuilder> values_;
  std::vector<Index> ids_;
  std::vector<Index> ends_;
  std::unordered_map<Index, Index> rows_;
  bool large_ = false;
};

/// Returns the ids that a cell lists between spaces or bars. 0 and -1 mean none, unless they exist.
std::vector<Index> parents_in(const CsvTable& table, Index row, std::size_t column,
                              const std::function<bool(Index)>& exists) {
  if (table.is_cut_off(row, column))
    fail(ErrorKind::corrupt, "line {}: it ends before its {}. For none, leave that field empty.",
         table.line(row), table.names()[column]);
  std::string text = table.is_blank(row, column) ? "" : table.cell(row, column).text;
  std::ranges::replace(text, '|', ' ');
  std::vector<Index> parents;
  for (const std::string_view word : split(text, ' ')) {
    if (word.empty() || word == "-" || to_lower(word) == "nan") continue;
    const Index id = table.whole_number(row, column, word);
    if (exists(id) || (id != 0 && id != -1)) parents.push_back(id);
  }
  return parents;
}

/// A track's nodes follow one another in time, and its first follows the last of its parent.
void link_tracks(const CsvTable& table, std::size_t time, std::size_t track,
                 const std::vector<Index>& ids, GraphBuilder& builder) {
  std::map<Index, std::map<double, Index>> tracks;
  for (Index row = 0; row < table.rows(); ++row) {
    if (table.is_blank(row, track) || table.whole_number(row, track) < 0) continue;
    const auto [earlier, added] = tracks[table.whole_number(row, track)].emplace(
        to_real(table.number(row, time)).value_or(0), row);
    if (!added)
      table.refuse(row, track,
                   fmt::format("has a node at this time on line {} too. A track that divides needs "
                               "a column parent_id",
                               table.line(earlier->second)));
  }
  const FoundColumn parent = table.find({"parenttrackid", "parenttrack"});
  for (const auto& [id, nodes] : tracks) {
    const Index first = nodes.begin()->second;
    for (const Index above : parent
                                 ? parents_in(table, first, *parent,
                                              [&](Index other) { return tracks.contains(other); })
                                 : std::vector<Index>()) {
      if (!tracks.contains(above)) table.refuse(first, parent.value_or(0), "is no track");
      if (above != id && tracks[above].rbegin()->first >= nodes.begin()->first)
        table.refuse(first, parent.value_or(0), "does not end before this track begins");
      if (above != id) builder.add_edge(first, ids[tracks[above].rbegin()->second], ids[first]);
    }
    for (auto next = nodes.begin(), before = next++; next != nodes.end(); before = next++)
      builder.add_edge(next->second, ids[before->second], ids[next->second]);
  }
}

Graph read_nodes(const CsvTable& table) {
  const Coordinates coordinates = find_coordinates(table);
  const FoundColumn id = table.find({"nodeid", "id", "spotid"});
  FoundColumn parent = table.find({"parentid", "parent", "parentids", "parents"});
  FoundColumn track = table.find({"trackid", "trackletid", "track", "particle"});
  // Older versions of Imaris call a spot's track its parent.
  if (is_from_imaris(table) && parent && parent == table.find({"parent"}) && !track)
    track = std::exchange(parent, std::nullopt);
  if (parent && !id)
    fail(ErrorKind::corrupt, "there is a column '{}', but no column id for it to refer to.",
         table.names()[*parent]);
  GraphBuilder builder(table, coordinates);
  std::vector<Index> ids;
  for (Index row = 0; row < table.rows(); ++row) {
    ids.push_back(id ? table.whole_number(row, *id) : row + 1);
    id ? builder.add_node(row, *id) : builder.add_node(row, row + 1, false);
  }
  for (Index row = 0; row < table.rows() && parent; ++row) {
    for (const Index source :
         parents_in(table, row, *parent, [&](Index other) { return builder.has(other); }))
      builder.add_edge(row, source, ids[row]);
  }
  if (!parent && track) link_tracks(table, coordinates.at(0).second, *track, ids, builder);

  Graph graph = builder.graph("csv");
  if (coordinates.size() < 3)
    graph.notes.push_back(make_warning(
        "no_positions",
        "the columns t, y and x are not all there, so the nodes have no whole position."));
  if (!parent && !track)
    graph.notes.push_back(make_warning(
        "no_edges", "there is no column parent_id or track_id, so the graph has no edges."));
  for (std::size_t column = 0; column < table.names().size(); ++column) {
    const std::string& given = table.names()[column];
    if (given.empty() || column == id || column == parent ||
        std::ranges::count(coordinates, column, &Coordinates::value_type::second) > 0)
      continue;
    std::string name = given;
    std::ranges::replace_if(name, [](char c) { return c == '/' || c == '\\'; }, '_');
    if (name != given)
      graph.metadata.member("node_props_metadata").member(name).member("name") = given;
    graph.node_props.push_back(
        read_property(table, name, column, id ? *id : coordinates.at(0).second));
  }
  complete(graph);
  return graph;
}

std::vector<Graph> read_submission(const CsvTable& table) {
  const auto column_for = [&](std::string_view key, std::string_view name) {
    const FoundColumn place = table.find({key});
    if (!place) fail(ErrorKind::corrupt, "a submission table needs a column {}.", name);
    return *place;
  };
  const std::size_t dataset = column_for("dataset", "dataset");
  const std::size_t type = column_for("rowtype", "row_type");
  const std::size_t node = column_for("nodeid", "node_id");
  const std::size_t source = column_for("sourceid", "source_id");
  const std::size_t target = column_for("targetid", "target_id");
  const Coordinates coordinates = find_coordinates(table);
  std::map<std::string, GraphBuilder> builders;
  for (const std::string_view wanted : {"node", "edge"}) {
    for (Index row = 0; row < table.rows(); ++row) {
      const std::string kind = to_lower(trim(table.cell(row, type).text));
      if (kind != "node" && kind != "edge") table.refuse(row, type, "is neither node nor edge");
      if (kind != wanted) continue;
      const std::string name(unguarded(trim(table.cell(row, dataset).text)));
      if (!is_member_name(name)) table.refuse(row, dataset, "cannot be the name of a file");
      GraphBuilder& builder = builders.try_emplace(name, table, coordinates).first->second;
      kind == "node"
          ? builder.add_node(row, node)
          : builder.add_edge(row, table.whole_number(row, source), table.whole_number(row, target));
    }
  }
  std::vector<Graph> graphs;
  for (const auto& [name, builder] : builders) {
    Graph& graph = graphs.emplace_back(builder.graph("submission"));
    graph.name = name;
    naming(name, [&] { complete(graph); });
  }
  if (graphs.empty())
    complete(graphs.emplace_back(GraphBuilder(table, coordinates).graph("submission")));
  return graphs;
}

}  // namespace

std::vector<Graph> read_table(const Path& path) {
  const auto header_rows = [](const CsvTable& table) {
    // TrackMate writes two more rows of names, and one of units.
    return !is_header(table) ? 0 : table.find({"positionx"}) ? 4 : 1;
  };
  const CsvTable table(
      read_whole_text(path), header_rows,
      "this is not GEFF or TrackMate XML, and no row of it is a header with t or frame, y and x.");
  return table.find({"rowtype"}) ? read_submission(table) : std::vector{read_nodes(table)};
}

}  // namespace voxmill::tracks

#include <numeric>
#include <pugixml.hpp>
#include <set>

#include "base/json/large.h"
#include "base/text.h"
#include "tasks/tracks/axes.h"
#include "tasks/tracks/extent.h"
#include "tasks/tracks/formats/formats.h"
#include "tasks/tracks/formats/trackmate.h"
#include "tasks/tracks/formats/xml_file.h"
#include "tasks/tracks/lengths.h"
#include "volume/units.h"

namespace voxmill::tracks {
namespace {

/// Spells NaN and infinity as Java reads them.
std::string java_number(std::string text) {
  if (text.ends_with("nan")) return "NaN";
  return text.ends_with("inf") ? text.replace(text.size() - 3, 3, "Infinity") : text;
}

bool is_xml_name(std::string_view name) {
  const auto allowed = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '-' || c == '.';
  };
  return !name.empty() && name != "xmlns" && std::ranges::all_of(name, allowed) &&
         (std::isalpha(static_cast<unsigned char>(name[0])) != 0 || name[0] == '_');
}

/// Returns the rows in the order of their keys. Rows with equal keys keep their order.
template <class Key>
std::vector<Index> rows_by(Index count, const Key& key) {
  std::vector<Index> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  std::ranges::stable_sort(rows, {}, key);
  return rows;
}

class XmlWriter {
 public:
  XmlWriter(const Graph& graph, const Context& context)
      : graph_(graph),
        kept_(graph.metadata["extra"]["trackmate"]),
        axes_(find_axes(graph)),
        frames_(whole_frames_of(graph)) {
    const std::vector<double> ids = reals_of(graph.ids);
    renumbered_ = std::ranges::any_of(ids, [](double id) { return id < 0 || id >= 0x1p31; });
    if (renumbered_)
      context.note(
          "ids_renumbered",
          "TrackMate's ids have 31 bits, so the spots are numbered anew. Their names hold the old "
          "ids.");
    gather_features();
    note_dropped(
        graph, [&](const Property& property) { return used_.contains(&property); }, "TrackMate XML",
        context);
  }

  void write(XmlFile& file) const {
    file.open("TrackMate");
    file.attribute("version", kept_["version"].string_or("7.10.2"));
    file.open("Model");
    const auto unit = [&](int axis, const char* otherwise) {
      const auto& own = axes_[axis];
      return own && !own->world_unit.empty() ? own->world_unit : otherwise;
    };
    file.attribute("spatialunits", unit(axis_x, lacks_unit(graph_) ? trackmate_no_unit : "pixel"));
    file.attribute("timeunits", unit(axis_t, "frame"));
    pugi::xml_document parts;
    declare(parts.append_child("FeatureDeclarations"));
    file.insert(parts.first_child());
    add_spots(file);
    add_tracks(file);
    file.close();
    pugi::xml_node rest = parts.append_child("TrackMate");
    for (const Json& section : kept_["sections"].items())
      rest.append_buffer(section.string_or("").c_str(), section.string_or("").size());
    if (rest.child("Settings").empty()) add_settings(rest.append_child("Settings"));
    for (const pugi::xml_node& section : rest.children()) file.insert(section);
    file.close();
  }

 private:
  struct Feature {
    Property property;
    const char* dimension = "NONE";
  };

  const Property* use(const Property* property) { return *used_.insert(property).first; }

  void gather_features() {
    const Index count = graph_.node_count();
    for (const TrackMateAxis& known : trackmate_axes) {
      std::vector<double> values(count);
      if (const auto& own = axes_[known.axis]) {
        values = reals_of(use(own->property)->values);
        for (double& value : values) value = value * own->scale.value_or(1) + own->offset;
      }
      spot_features_.push_back(
          {{known.feature, column_of(values)}, known.axis == axis_t ? "TIME" : "POSITION"});
    }
    spot_features_.push_back({{"FRAME", cast(column_of(frames_), DType::int64)}});
    const Property* const sphere = graph_.node_prop(graph_.metadata["sphere"].string_or("RADIUS"));
    const bool has_radii = sphere != nullptr && is_scalar_number(*sphere);
    std::vector<double> radii = has_radii ? reals_of(use(sphere)->values) : std::vector(count, 1.0);
    const bool is_length =
        has_radii &&
        length_unit(graph_.metadata["node_props_metadata"][sphere->name]["unit"].string_or(""));
    for (double& radius : radii) radius *= is_length ? 1 : mean_scale();
    spot_features_.push_back({{"RADIUS", column_of(radii)}, "LENGTH"});
    for (const char* const name : {"FRAME", "TRACK_ID"}) use(graph_.node_prop(name));

    const auto add_rest = [&](const std::vector<Property>& properties,
                              std::vector<Feature>& features) {
      for (const Property& property : properties) {
        const bool taken = property.name == "ID" || property.name == "name" ||
                           property.name == "ROI_N_POINTS" ||
                           std::ranges::any_of(features, [&](const Feature& feature) {
                             return feature.property.name == property.name;
                           });
        if (!used_.contains(&property) && is_scalar_number(property) &&
            is_xml_name(property.name) && !taken)
          features.push_back({*use(&property)});
      }
    };
    add_rest(graph_.node_props, spot_features_);
    if (graph_.node_prop("QUALITY") == nullptr)
      spot_features_.push_back({{"QUALITY", column_of(std::vector(count, 1.0))}, "QUALITY"});
    if (graph_.node_prop("VISIBILITY") == nullptr)
      spot_features_.push_back({{"VISIBILITY", column_of(std::vector<Index>(count, 1))}});
    for (const std::size_t end : {0, 1}) {
      std::vector<Index> ids;
      for (const Link& link : graph_.links()) ids.push_back(id_of(link.at(end)));
      edge_features_.push_back({{end == 0 ? "SPOT_SOURCE_ID" : "SPOT_TARGET_ID", column_of(ids)}});
    }
    add_rest(graph_.edge_props, edge_features_);
    for (const Property& property : graph_.edge_props) {
      if (property.name == "SPOT_SOURCE_ID" || property.name == "SPOT_TARGET_ID") use(&property);
    }
    const Property* const names = graph_.node_prop("name");
    if (names != nullptr && is_scalar(names->values) && !names->data && !renumbered_)
      names_ = use(names);
    const Property* const outlines = graph_.node_prop(trackmate_outline);
    if (outlines != nullptr && outlines->data && outlines->values.shape[1] == 3)
      outlines_ = use(outlines);
  }

  double mean_scale() const {
    double volume = 1;
    double count = 0;
    for (const int axis : spatial_axes) {
      volume *= std::abs(axes_[axis].value_or(GraphAxis{}).scale.value_or(1));
      count += axes_[axis] ? 1 : 0;
    }
    return std::pow(volume, 1 / std::max(count, 1.0));
  }

  Index id_of(Index row) const {
    return renumbered_ ? row : to_integer(graph_.id_at(row)).value_or(0);
  }

  void declare(pugi::xml_node declarations) const {
    pugi::xml_document earlier;
    earlier.load_string(kept_["declarations"].string_or("").c_str());
    const auto add = [&](const char* group, const std::vector<Feature>& features) {
      pugi::xml_node list = declarations.append_child(group);
      const pugi::xml_node known = earlier.first_child().child(group);
      for (const pugi::xml_node& feature : known.children()) list.append_copy(feature);
      for (const auto& [property, dimension] : features) {
        if (!known.find_child_by_attribute("feature", property.name.c_str()).empty()) continue;
        pugi::xml_node feature = list.append_child("Feature");
        for (const char* const key : {"feature", "name", "shortname"})
          feature.append_attribute(key) = property.name.c_str();
        feature.append_attribute("dimension") = dimension;
        feature.append_attribute("isint") = dtype_kind(property.values.dtype) != 'f';
      }
    };
    add("SpotFeatures", spot_features_);
    add("EdgeFeatures", edge_features_);
    add("TrackFeatures", {{{"TRACK_ID", Column{}}}});
  }

  static void add_features(XmlFile& file, const std::vector<Feature>& features, Index row) {
    for (const auto& [property, dimension] : features) {
      if (!is_missing(property, row))
        file.number(property.name, java_number(text_at(property.values, row)));
    }
  }

  void add_outline(XmlFile& file, Index row) const {
    if (outlines_ == nullptr || !outlines_->data || is_missing(*outlines_, row)) return;
    const auto extent = values_of<Index>(outlines_->values).subspan(3 * row, 3);
    if (extent[2] != 2) return;
    std::vector<std::string> numbers;
    for (Index i = 0; i < 2 * extent[1]; ++i)
      numbers.push_back(java_number(text_at(*outlines_->data, extent[0] + i)));
    file.number("ROI_N_POINTS", extent[1]);
    file.text(fmt::to_string(fmt::join(numbers, " ")));
  }

  void add_spots(XmlFile& file) const {
    file.open("AllSpots");
    file.number("nspots", graph_.node_count());
    const std::vector<Index> rows =
        rows_by(graph_.node_count(), [&](Index row) { return frames_[row]; });
    for (std::size_t i = 0; i < rows.size();) {
      const double frame = frames_[rows[i]];
      file.open("SpotsInFrame");
      file.number("frame", static_cast<Index>(frame));
      for (; i < rows.size() && frames_[rows[i]] == frame; ++i) {
        const Index row = rows[i];
        file.open("Spot");
        file.number("ID", id_of(row));
        file.attribute("name", names_ != nullptr && !is_missing(*names_, row)
                                   ? text_at(names_->values, row)
                                   : "ID" + graph_.id_at(row));
        add_features(file, spot_features_, row);
        add_outline(file, row);
        file.close();
      }
      file.close();
    }
    file.close();
  }

  /// A track is a lineage. It keeps the id that it came with, unless another has taken that.
  void add_tracks(XmlFile& file) const {
    const std::vector<Index> lineages = label_lineages(graph_);
    const Property* const earlier = graph_.node_prop("TRACK_ID");
    const std::vector<double> earlier_ids = earlier != nullptr && is_scalar_number(*earlier)
                                                ? reals_of(earlier->values)
                                                : std::vector<double>();
    Index unused = earlier_ids.empty()
                       ? 0
                       : cast_voxel<std::int32_t>(std::ranges::max(earlier_ids)) + Index{1};
    std::set<Index> taken;
    const JsonIndex names(kept_["track_names"]);
    const JsonIndex all_features(kept_["track_features"]);
    std::set<std::string> hidden;
    for (const Json& id : kept_["hidden_tracks"].items())
      hidden.insert(std::string(trim(id.dump())));
    // Tracks come in the order of their first edges.
    const std::span<const Link> links = graph_.links();
    std::vector<Index> first_edges(lineages.size() + 1);
    for (Index row = std::ssize(links) - 1; row >= 0; --row)
      first_edges[lineages[links[row][0]]] = row;
    const auto first_edge = [&](Index row) { return first_edges[lineages[links[row][0]]]; };
    const std::vector<Index> rows = rows_by(std::ssize(links), first_edge);
    std::vector<Index> shown;
    file.open("AllTracks");
    for (std::size_t i = 0; i < rows.size();) {
      const Index first = rows[i];
      Index id = earlier_ids.empty() || is_missing(*earlier, links[first][0])
                     ? -1
                     : cast_voxel<std::int32_t>(earlier_ids[links[first][0]]);
      if (id < 0 || !taken.insert(id).second) id = unused++;
      const std::string key = fmt::to_string(id);
      if (!hidden.contains(key)) shown.push_back(id);
      file.open("Track");
      file.attribute("name", names[key].string_or("Track_" + key));
      file.number("TRACK_ID", id);
      const Json& features = all_features[key];
      std::set<std::string> written{"name", "TRACK_ID"};
      for (const auto& [name, value] :
           features.is_object() ? features.object("") : Json::Object()) {
        if (is_xml_name(name) && written.insert(name).second)
          file.attribute(name, value.string_or(""));
      }
      for (; i < rows.size() && first_edge(rows[i]) == first; ++i) {
        file.open("Edge");
        add_features(file, edge_features_, rows[i]);
        file.close();
      }
      file.close();
    }
    file.close();
    file.open("FilteredTracks");
    for (const Index id : shown) {
      file.open("TrackID");
      file.number("TRACK_ID", id);
      file.close();
    }
    file.close();
  }

  /// As no file is named, TrackMate shows the tracks on a blank image of this size.
  void add_settings(pugi::xml_node settings) const {
    pugi::xml_node image = settings.append_child("ImageData");
    image.append_attribute("filename") = "";
    image.append_attribute("folder") = "";
    for (std::size_t i = 0; i < trackmate_axes.size(); ++i) {
      const TrackMateAxis& known = trackmate_axes.at(i);
      const auto& own = axes_.at(known.axis);
      const double step = own ? own->voxel_size.value_or(own->scale.value_or(1)) : 1;
      const std::vector<double> values =
          i == 0 ? frames_ : reals_of(spot_features_[i].property.values);
      const double last = std::ceil(finite_extremes(values).second / (i == 0 ? 1 : step));
      image.append_attribute(known.count) = std::max(cast_voxel<std::int32_t>(last + 1), 1);
      image.append_attribute(known.step) = step;
    }
  }

  const Graph& graph_;
  const Json& kept_;
  GraphAxes axes_;
  std::vector<double> frames_;
  bool renumbered_ = false;
  std::set<const Property*> used_;
  std::vector<Feature> spot_features_;
  std::vector<Feature> edge_features_;
  const Property* names_ = nullptr;
  const Property* outlines_ = nullptr;
};

}  // namespace

void write_trackmate(const Graph& graph, const Path& path, const Context& context) {
  const XmlWriter writer(graph, context);
  XmlFile file(path);
  writer.write(file);
  file.finish();
}

}  // namespace voxmill::tracks

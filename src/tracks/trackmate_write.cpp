#include <pugixml.hpp>
#include <set>

#include "base/large_json.h"
#include "base/text.h"
#include "base/unicode.h"
#include "base/xml_text.h"
#include "tracks/axes.h"
#include "tracks/formats.h"
#include "tracks/trackmate.h"
#include "volume/units.h"

namespace voxmill::tracks {
namespace {

/// As Java reads it.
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

/// For the text that a graph brings, in all of a document but its many spots and edges.
void keep_to_xml(pugi::xml_node top) {
  for (std::vector waiting{top}; !waiting.empty();) {
    pugi::xml_node node = waiting.back();
    waiting.pop_back();
    node.set_value(xml_characters(node.value()).c_str());
    for (pugi::xml_attribute attribute : node.attributes())
      attribute.set_value(xml_characters(attribute.value()).c_str());
    const std::string_view name = node.name();
    if (node.parent() == top.child("Model") && name == "AllSpots") continue;
    if (name == "Track" && node.parent().parent() == top.child("Model")) continue;
    waiting.insert(waiting.end(), node.begin(), node.end());
  }
}

class XmlWriter {
 public:
  XmlWriter(const Graph& graph, const Context& context)
      : graph_(graph),
        kept_(graph.metadata["extra"]["trackmate"]),
        axes_(find_axes(graph)),
        frames_(frames_of(graph)) {
    require_whole_frames(graph, frames_);
    const std::vector<double> ids = reals_of(graph.ids);
    renumbered_ = std::ranges::any_of(ids, [](double id) { return id < 0 || id >= 0x1p31; });
    if (renumbered_)
      context.note(
          "TrackMate's ids have 31 bits, so the spots are numbered anew. Their names hold the old "
          "ids.");
    gather_features();
    note_dropped(
        graph, [&](const Property& property) { return used_.contains(&property); }, "TrackMate XML",
        context);
  }

  std::string text() {
    pugi::xml_document document;
    pugi::xml_node declaration = document.append_child(pugi::node_declaration);
    declaration.append_attribute("version") = "1.0";
    declaration.append_attribute("encoding") = "UTF-8";
    pugi::xml_node root = document.append_child("TrackMate");
    root.append_attribute("version") = kept_["version"].string_or("7.10.2").c_str();
    pugi::xml_node model = root.append_child("Model");
    const auto unit = [&](int axis, const char* otherwise) {
      return axes_[axis] && !axes_[axis]->world_unit.empty() ? axes_[axis]->world_unit : otherwise;
    };
    model.append_attribute("spatialunits") = unit(axis_x, "pixel").c_str();
    model.append_attribute("timeunits") = unit(axis_t, "frame").c_str();
    declare(model.append_child("FeatureDeclarations"));
    add_spots(model.append_child("AllSpots"));
    add_tracks(model);
    for (const Json& section : kept_["sections"].items())
      root.append_buffer(section.string_or("").c_str(), section.string_or("").size());
    if (root.child("Settings").empty()) add_settings(root.append_child("Settings"));
    keep_to_xml(root);
    XmlText out;
    document.save(out, "  ");
    return std::move(out.text);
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

  static void add_features(pugi::xml_node node, const std::vector<Feature>& features, Index row) {
    for (const auto& [property, dimension] : features) {
      if (!is_missing(property, row))
        node.append_attribute(property.name.c_str()) =
            java_number(text_at(property.values, row)).c_str();
    }
  }

  void add_spots(pugi::xml_node all) const {
    all.append_attribute("nspots") = graph_.node_count();
    std::map<Index, std::vector<Index>> by_frame;
    for (Index row = 0; row < graph_.node_count(); ++row)
      by_frame[static_cast<Index>(frames_[row])].push_back(row);
    for (const auto& [number, rows] : by_frame) {
      pugi::xml_node frame = all.append_child("SpotsInFrame");
      frame.append_attribute("frame") = number;
      for (const Index row : rows) {
        pugi::xml_node spot = frame.append_child("Spot");
        spot.append_attribute("ID") = id_of(row);
        const std::string name = names_ != nullptr && !is_missing(*names_, row)
                                     ? xml_characters(text_at(names_->values, row))
                                     : "ID" + graph_.id_at(row);
        spot.append_attribute("name") = name.c_str();
        add_features(spot, spot_features_, row);
        if (outlines_ == nullptr || !outlines_->data || is_missing(*outlines_, row)) continue;
        const auto extent = values_of<Index>(outlines_->values).subspan(3 * row, 3);
        if (extent[2] != 2) continue;
        std::vector<std::string> numbers;
        for (Index i = 0; i < 2 * extent[1]; ++i)
          numbers.push_back(java_number(text_at(*outlines_->data, extent[0] + i)));
        spot.append_attribute("ROI_N_POINTS") = extent[1];
        spot.text() = fmt::to_string(fmt::join(numbers, " ")).c_str();
      }
    }
  }

  /// A track is a lineage. It keeps the id that it came with, unless another has taken that.
  void add_tracks(pugi::xml_node model) const {
    pugi::xml_node all = model.append_child("AllTracks");
    pugi::xml_node shown = model.append_child("FilteredTracks");
    const std::vector<Index> lineages = label_lineages(graph_);
    const Property* const earlier = graph_.node_prop("TRACK_ID");
    const std::vector<double> earlier_ids = earlier != nullptr && is_scalar_number(*earlier)
                                                ? reals_of(earlier->values)
                                                : std::vector<double>();
    Index unused = earlier_ids.empty()
                       ? 0
                       : cast_voxel<std::int32_t>(std::ranges::max(earlier_ids)) + Index{1};
    std::map<Index, pugi::xml_node> tracks;
    std::set<Index> taken;
    const JsonIndex names(kept_["track_names"]);
    const JsonIndex all_features(kept_["track_features"]);
    std::set<std::string> hidden;
    for (const Json& id : kept_["hidden_tracks"].items())
      hidden.insert(std::string(trim(id.dump())));
    for (Index i = 0; const Link& link : graph_.links()) {
      pugi::xml_node& track = tracks[lineages[link[0]]];
      if (track.empty()) {
        Index id = earlier_ids.empty() || is_missing(*earlier, link[0])
                       ? -1
                       : cast_voxel<std::int32_t>(earlier_ids[link[0]]);
        if (id < 0 || !taken.insert(id).second) id = unused++;
        const std::string key = fmt::to_string(id);
        track = all.append_child("Track");
        track.append_attribute("name") = names[key].string_or("Track_" + key).c_str();
        track.append_attribute("TRACK_ID") = id;
        const Json& features = all_features[key];
        for (const auto& [name, value] :
             features.is_object() ? features.object("") : Json::Object()) {
          if (is_xml_name(name) && track.attribute(name.c_str()).empty())
            track.append_attribute(name.c_str()) = value.string_or("").c_str();
        }
        if (!hidden.contains(key)) shown.append_child("TrackID").append_attribute("TRACK_ID") = id;
      }
      add_features(track.append_child("Edge"), edge_features_, i++);
    }
  }

  /// With no such file, TrackMate shows the tracks on a blank image of this size.
  void add_settings(pugi::xml_node settings) const {
    pugi::xml_node image = settings.append_child("ImageData");
    image.append_attribute("filename") = "";
    image.append_attribute("folder") = "";
    for (std::size_t i = 0; i < trackmate_axes.size(); ++i) {
      const TrackMateAxis& known = trackmate_axes.at(i);
      const auto& own = axes_.at(known.axis);
      const double step = own ? own->scale.value_or(1) : 1;
      const std::vector<double> values =
          i == 0 ? frames_ : reals_of(spot_features_[i].property.values);
      image.append_attribute(known.count) =
          values.empty()
              ? 1
              : std::max(cast_voxel<std::int32_t>(
                             std::ceil(std::ranges::max(values) / (i == 0 ? 1 : step)) + 1),
                         1);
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
  write_text(path, XmlWriter(graph, context).text());
}

}  // namespace voxmill::tracks

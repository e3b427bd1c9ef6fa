#include <pugixml.hpp>
#include <set>
#include <sstream>

#include "base/error.h"
#include "base/json/large.h"
#include "tasks/tracks/axes.h"
#include "tasks/tracks/formats/formats.h"
#include "tasks/tracks/formats/trackmate.h"
#include "tasks/tracks/lengths.h"
#include "tasks/tracks/limits.h"
#include "text/csv.h"
#include "text/xml_text.h"
#include "volume/units.h"

namespace voxmill::tracks {
namespace {

constexpr int most_depth = 256;

class DepthCheck final : public pugi::xml_tree_walker {
 public:
  bool for_each(pugi::xml_node& node) override {
    return depth() < most_depth || node.type() != pugi::node_element;
  }
};

/// Keeps only the last of the members that have the same name.
Json without_repeats(Json::Object members) {
  const Json all = std::move(members);
  const JsonIndex last(all);
  Json::Object kept;
  for (const auto& member : all.object("")) {
    if (&last[member.first] == &member.second) kept.push_back(member);
  }
  return kept;
}

std::string to_xml(const pugi::xml_node& node) {
  XmlText out;
  node.print(out, "  ");
  std::string text = std::move(out.text);
  std::erase(text, '\r');  // as XML's parsers would
  return text;
}

Json attributes_of(const pugi::xml_node& node) {
  Json::Object members;
  for (const pugi::xml_attribute& attribute : node.attributes())
    members.emplace_back(attribute.name(), attribute.value());
  return without_repeats(std::move(members));
}

class XmlReader {
 public:
  explicit XmlReader(const Path& path) : text_(read_whole_text(path)) {
    // The library skips a DOCTYPE, so no entity is expanded or fetched.
    const pugi::xml_parse_result parsed =
        document_.load_buffer(text_.data(), text_.size(), pugi::parse_default, pugi::encoding_utf8);
    if (!parsed)
      fail(ErrorKind::corrupt, "line {}: the XML is broken: {}.", line_at(parsed.offset),
           parsed.description());
    if (DepthCheck check; !document_.traverse(check))
      fail(ErrorKind::unsupported, "the XML is nested more than {} deep.", most_depth);
    model_ = document_.child("TrackMate").child("Model");
    if (!model_)
      fail(ErrorKind::unsupported,
           "this XML has no TrackMate model. In TrackMate, save the whole session, not an export "
           "of tracks.");
  }

  Graph read() {
    read_spots();
    read_tracks();
    const pugi::xml_node declared = model_.child("FeatureDeclarations");
    graph_.node_props =
        finish(spots_, std::ssize(ids_), declared.child("SpotFeatures"), "node_props_metadata");
    graph_.edge_props = finish(edges_, std::ssize(ends_) / 2, declared.child("EdgeFeatures"),
                               "edge_props_metadata");
    if (!points_.empty()) add_outlines();
    graph_.ids = column_of(ids_);
    graph_.edges = column_of_pairs(ends_);
    const pugi::xml_node image = model_.parent().child("Settings").child("ImageData");
    // ImageJ also calls the unit of a calibration "pixel" if nobody has named it.
    const bool is_scaled = std::ranges::any_of(std::span(trackmate_axes).subspan(1), [&](auto own) {
      const double step = to_real(image.attribute(own.step).value()).value_or(1);
      return step > 0 && step != 1 &&
             (own.axis != axis_z || image.attribute(own.count).as_int() > 1);
    });
    for (const auto& [axis, name, count, step] : trackmate_axes) {
      const std::string unit = unit_of(axis == axis_t ? "TIME" : "POSITION");
      const bool unnamed =
          axis != axis_t && !length_unit(unit) && (is_scaled || unit == trackmate_no_unit);
      Json entry = make_axis(name, axis == axis_t ? "time" : "space", unnamed ? "" : unit);
      // A scale says that these are world coordinates, and not voxels.
      if (axis != axis_t && (unnamed || length_unit(unit))) entry.member("scale") = 1.0;
      if (graph_.node_prop(name) != nullptr || ids_.empty())
        graph_.metadata.member("axes").push_back(std::move(entry));
    }
    if (graph_.node_prop("RADIUS") != nullptr) graph_.metadata.member("sphere") = "RADIUS";
    kept_.member("version") = model_.parent().attribute("version").value();
    kept_.member("declarations") = to_xml(declared);
    kept_.member("image") = attributes_of(image);
    for (const pugi::xml_node& other : model_.parent().children()) {
      if (other != model_) kept_.member("sections").push_back(to_xml(other));
    }
    graph_.metadata.member("extra").member("trackmate") = kept_;
    complete(graph_);
    return std::move(graph_);
  }

 private:
  using Builders = std::map<std::string, PropertyBuilder>;

  Index line_at(std::ptrdiff_t offset) const {
    return 1 + std::ranges::count(
                   std::string_view(text_).substr(0, std::max<std::ptrdiff_t>(offset, 0)), '\n');
  }

  Index integer(const pugi::xml_node& node, const char* name) const {
    const auto value = to_integer(trim(node.attribute(name).value()));
    if (!value)
      fail(ErrorKind::corrupt, "line {}: the {} has no whole number as its {}.",
           line_at(node.offset_debug()), node.name(), name);
    return *value;
  }

  static void set(Builders& builders, const std::string& name, Index row, std::string_view value) {
    builders.try_emplace(name, name)
        .first->second.set(row, std::string(name == "name" ? value : trim(value)));
  }

  void read_spots() {
    for (const pugi::xml_node& frame : model_.child("AllSpots").children("SpotsInFrame")) {
      for (const pugi::xml_node& spot : frame.children("Spot")) {
        const Index row = std::ssize(ids_);
        rows_[ids_.emplace_back(integer(spot, "ID"))] = row;
        frames_.push_back(integer(frame, "frame"));
        for (const pugi::xml_attribute& attribute : spot.attributes()) {
          const std::string name = attribute.name();
          if (name.starts_with("POSITION_") && !to_real(trim(attribute.value()))) {
            fail(ErrorKind::corrupt, "line {}: the {} of spot {} is '{}', which is no number.",
                 line_at(spot.offset_debug()), name, ids_[row], attribute.value());
          }
          if (name != "ID" && name != "ROI_N_POINTS") set(spots_, name, row, attribute.value());
        }
        set(spots_, "FRAME", row, fmt::to_string(frames_[row]));
        const Index start = std::ssize(points_);
        std::istringstream words(spot.child_value());
        for (std::string word; words >> word;)
          points_.push_back(to_real(word).value_or(std::numeric_limits<double>::quiet_NaN()));
        if (std::ssize(points_) - start !=
            (spot.attribute("ROI_N_POINTS").empty() ? 0 : 2 * integer(spot, "ROI_N_POINTS"))) {
          fail(ErrorKind::corrupt,
               "line {}: the outline of spot {} does not have its ROI_N_POINTS.",
               line_at(spot.offset_debug()), ids_[row]);
        }
        extents_.insert(extents_.end(), {start, (std::ssize(points_) - start) / 2, 2});
      }
    }
  }

  void read_tracks() {
    std::map<Index, Index> track_of;
    std::set<Index> shown;
    Json::Object names;
    Json::Object all_features;
    Json hidden;
    const bool is_filtered = !model_.child("FilteredTracks").empty();
    for (const pugi::xml_node& entry : model_.child("FilteredTracks").children("TrackID"))
      shown.insert(integer(entry, "TRACK_ID"));
    for (const pugi::xml_node& track : model_.child("AllTracks").children("Track")) {
      const Index id = integer(track, "TRACK_ID");
      Json features = attributes_of(track);
      names.emplace_back(fmt::to_string(id), features["name"]);
      for (const std::string_view key : {"name", "TRACK_ID"}) features.erase(key);
      all_features.emplace_back(fmt::to_string(id), std::move(features));
      if (is_filtered && !shown.contains(id)) hidden.push_back(id);
      for (const pugi::xml_node& edge : track.children("Edge")) {
        std::array ends{integer(edge, "SPOT_SOURCE_ID"), integer(edge, "SPOT_TARGET_ID")};
        for (const Index end : ends) {
          if (!rows_.contains(end))
            fail(ErrorKind::corrupt,
                 "line {}: the edge from {} to {} dangles: there is no spot {}.",
                 line_at(edge.offset_debug()), ends[0], ends[1], end);
          track_of[rows_[end]] = id;
        }
        if (frames_[rows_[ends[0]]] > frames_[rows_[ends[1]]])
          std::swap(ends[0], ends[1]);  // TrackMate's edges have no direction
        for (const pugi::xml_attribute& attribute : edge.attributes()) {
          const std::string name = attribute.name();
          if (name != "SPOT_SOURCE_ID" && name != "SPOT_TARGET_ID")
            set(edges_, name, std::ssize(ends_) / 2, attribute.value());
        }
        ends_.insert(ends_.end(), ends.begin(), ends.end());
      }
    }
    spots_.erase("TRACK_ID");
    for (const auto& [row, id] : track_of) set(spots_, "TRACK_ID", row, fmt::to_string(id));
    if (names.empty()) return;
    kept_.member("track_names") = without_repeats(std::move(names));
    kept_.member("track_features") = without_repeats(std::move(all_features));
    if (!hidden.is_null()) kept_.member("hidden_tracks") = std::move(hidden);
  }

  std::string unit_of(std::string_view dimension) const {
    const std::string space = model_.attribute("spatialunits").value();
    const std::string time = model_.attribute("timeunits").value();
    if (dimension == "POSITION" || dimension == "LENGTH")
      return is_pixel_unit(space) ? "pixel" : length_unit(space).value_or(space);
    if (dimension == "TIME") return time == "frames" ? "frame" : time_unit(time).value_or(time);
    return {};
  }

  std::vector<Property> finish(const Builders& builders, Index rows,
                               const pugi::xml_node& declarations, std::string_view key) {
    check_count(std::ssize(builders), most_properties, "features");
    check_cells(rows, std::ssize(builders), std::ssize(text_));
    std::map<std::string_view, pugi::xml_node> by_name;
    for (const pugi::xml_node& feature : declarations.children())
      by_name.emplace(feature.attribute("feature").value(), feature);
    std::vector<Property> properties;
    Json::Object entries;
    for (const auto& [name, builder] : builders) {
      const pugi::xml_node declared = by_name[name];
      const bool reals = name.starts_with("POSITION_") ||
                         (!declared.empty() && !declared.attribute("isint").as_bool());
      properties.push_back(name == "name" ? builder.text(rows)
                                          : builder.numbers_or_text(rows, reals));
      Json& about = entries.emplace_back(name, Json()).second;
      if (!declared.empty()) about.member("name") = declared.attribute("name").value();
      if (const std::string unit = unit_of(declared.attribute("dimension").value()); !unit.empty())
        about.member("unit") = unit;
    }
    if (!entries.empty()) graph_.metadata.member(key) = std::move(entries);
    return properties;
  }

  void add_outlines() {
    Property outlines{trackmate_outline, column_of(extents_),
                      make_column(DType::boolean, {std::ssize(ids_)}), column_of(points_)};
    outlines.values.shape = {std::ssize(ids_), 3};
    for (std::size_t row = 0; row < ids_.size() && outlines.missing; ++row)
      bytes_of(*outlines.missing)[row] = static_cast<std::byte>(extents_[3 * row + 1] == 0);
    graph_.node_props.push_back(std::move(outlines));
  }

  std::string text_;
  pugi::xml_document document_;
  pugi::xml_node model_;
  Graph graph_{.format = "trackmate"};
  Json kept_;
  Builders spots_;
  Builders edges_;
  std::vector<Index> ids_;
  std::vector<Index> frames_;
  std::map<Index, Index> rows_;
  std::vector<Index> ends_;
  std::vector<double> points_;
  std::vector<Index> extents_;
};

/// Returns the attributes of ImageData. The geff package keeps TrackMate's settings as XML.
Json image_data_of(const Graph& graph) {
  const Json& extra = graph.metadata["extra"];
  const Json& settings = extra["other_trackmate_metadata"]["settings"];
  if (!settings.is_string()) return extra["trackmate"]["image"];
  pugi::xml_document document;
  document.load_string(settings.string("").c_str());
  return attributes_of(document.child("Settings").child("ImageData"));
}

}  // namespace

Graph read_trackmate(const Path& path) {
  return XmlReader(path).read();
}

std::optional<Info> trackmate_image(const Graph& graph) {
  const Json image = image_data_of(graph);
  const auto x = find_axes(graph).at(axis_x);
  Info info{.has_voxel_size = true};
  for (const auto& [axis, name, count, step] : trackmate_axes) {
    info.shape.at(axis) = to_integer(image[count].string_or("")).value_or(0);
    const double scale = to_real(image[step].string_or("")).value_or(0);
    if (info.shape.at(axis) < 1 || !x) return std::nullopt;
    info.axes.at(axis) = {axis != axis_z || info.shape.at(axis) > 1, scale > 0 ? scale : 1, 0,
                          axis == axis_t ? "" : length_unit(x->world_unit).value_or("")};
  }
  return info;
}

}  // namespace voxmill::tracks

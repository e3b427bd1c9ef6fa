#include "base/error.h"
#include "formats/ome_zarr/multiscale.h"
#include "volume/units.h"

namespace voxmill {
namespace {

constexpr std::size_t most_levels = 256;
constexpr std::size_t most_coordinate_systems = 256;

void check_count(const Json& list, std::size_t most, std::string_view what) {
  if (list.items().size() > most)
    fail(ErrorKind::unsupported, "the image has {} {}; at most {} are read.", list.items().size(),
         what, most);
}

std::vector<Dimension> parse_axes(const Json& axes) {
  std::vector<Dimension> dimensions;
  if (axes.is_null()) return dimensions;
  check_count(axes, rank, "axes");
  std::string taken;
  for (const Json& axis : axes.array("the list of axes")) {
    const std::string name = axis.string_or(axis["name"].string_or(""));
    const std::string type = axis["type"].string_or("");
    char letter = letter_of_name(name);
    if (letter == 0 && (type == "time" || type == "channel")) letter = type[0];
    if (letter != 0 && taken.find(letter) != std::string::npos) {
      fail(ErrorKind::corrupt, "the axes name {} twice.", letter);
    }
    taken += letter;
    const std::string unit = axis["unit"].string_or("");
    dimensions.push_back(
        {.letter = letter,
         .unit = (letter == 't' ? time_unit(unit) : length_unit(unit)).value_or(unit)});
  }
  // An axis of a type of its own stands where channels would, and must not be taken for space.
  for (std::size_t i = 0; i < dimensions.size(); ++i) {
    const std::string type = axes.items()[i]["type"].string_or("space");
    if (dimensions[i].letter == 0 && type != "space" && taken.find('c') == std::string::npos) {
      taken += dimensions[i].letter = 'c';
    }
  }
  name_dimensions(dimensions);
  return dimensions;
}

/// Version 0.6 nests transforms in sequences.
void flatten(const Json& list, Json::Array& flat) {
  for (const Json& entry : list.items()) {
    if (entry["type"] == Json("sequence")) {
      flatten(entry["transformations"], flat);
    } else {
      flat.push_back(entry);
    }
  }
}

/// Composes a list of scales and translations, in whatever order they come.
Transform parse_transforms(const Json& list) {
  Transform result;
  Json::Array flat;
  flatten(list, flat);
  for (const Json& entry : flat) {
    const std::string& type = entry["type"].string("the type of a transform");
    if (type == "identity") continue;
    if (type != "scale" && type != "translation") {
      fail(ErrorKind::unsupported, "the transform '{}' is not read; scale and translation are.",
           type);
    }
    if (entry[type].is_null() && entry["path"].is_string()) {
      fail(ErrorKind::unsupported, "a {} that is stored in a file of its own is not read.", type);
    }
    const std::vector<double> values = entry[type].reals(fmt::format("the {}", type));
    const std::size_t before = std::max(result.scale.size(), result.translation.size());
    if (before != 0 && before != values.size()) {
      fail(ErrorKind::corrupt, "the transforms of a level have {} and {} values.", before,
           values.size());
    }
    std::vector<double>& own = type == "scale" ? result.scale : result.translation;
    own.resize(values.size(), type == "scale" ? 1 : 0);
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (!std::isfinite(values[i])) fail(ErrorKind::corrupt, "a {} is {}.", type, values[i]);
      own[i] = type == "scale" ? own[i] * values[i] : own[i] + values[i];
      if (type == "scale" && !result.translation.empty()) result.translation[i] *= values[i];
    }
  }
  return result;
}

/// Returns the coordinate system of this multiscale that a transform's input or output names.
const Json* find_system(const Json& multiscale, const Json& end) {
  for (const Json& system : multiscale["coordinateSystems"].items()) {
    if (end["path"].is_null() && system["name"] == (end.is_object() ? end["name"] : end))
      return &system;
  }
  return nullptr;
}

/// In version 0.6 the levels lead to the image's intrinsic coordinate system, which is the one to
/// process it in. Further transforms lead from there to other systems, and are not applied.
void parse_systems(const Json& stored, Multiscale& multiscale) {
  const Json::Array& own = stored["datasets"].items()[0]["coordinateTransformations"].items();
  const Json* system = own.empty() ? nullptr : find_system(stored, own[0]["output"]);
  if (system == nullptr)
    fail(ErrorKind::corrupt,
         "the first level's transform leads to none of the image's coordinate systems.");
  multiscale.axes = parse_axes((*system)["axes"]);
}

}  // namespace

std::string parse_key(const Json& path, std::string_view what) {
  const std::string& text = path.string(fmt::format("the path of each {}", what));
  std::vector<std::string_view> parts = split(text, '/');
  std::erase_if(parts, [](std::string_view part) { return part.empty() || part == "."; });
  if (parts.empty() || std::ranges::count(parts, "..") > 0 || text.find('\0') != std::string::npos)
    fail(ErrorKind::corrupt, "the {} path '{}' does not lie within its group.", what, text);
  return fmt::to_string(fmt::join(parts, "/"));
}

char letter_of_name(std::string_view name) {
  const std::string lower = to_lower(name);
  if (lower.size() == 1 && axis_names.find(lower[0]) != std::string_view::npos) return lower[0];
  return lower == "time" || lower == "channel" || lower == "channels" ? lower[0] : '\0';
}

const Json& ome_attributes(const zarr::Node& group) {
  return group.attributes["ome"].is_object() ? group.attributes["ome"] : group.attributes;
}

Json& ome_attributes(zarr::Node& group) {
  return group.attributes["ome"].is_object() ? group.attributes.member("ome") : group.attributes;
}

std::optional<Multiscale> parse_multiscale(const zarr::Node& group) {
  const Json& ome = ome_attributes(group);
  if (ome["multiscales"].is_null()) return std::nullopt;
  const Json::Array& all = ome["multiscales"].array("multiscales");
  if (all.empty()) fail(ErrorKind::corrupt, "the list of multiscales is empty.");
  const Json& first = all[0];
  check_count(first["datasets"], most_levels, "levels");
  check_count(first["coordinateSystems"], most_coordinate_systems, "coordinate systems");
  Multiscale multiscale;
  multiscale.version = ome["version"].string_or(first["version"].string_or(""));
  multiscale.method = first["type"].string_or("");
  for (const Json& dataset : first["datasets"].array("the list of datasets")) {
    multiscale.datasets.push_back({parse_key(dataset["path"], "level"),
                                   parse_transforms(dataset["coordinateTransformations"])});
  }
  if (multiscale.datasets.empty()) fail(ErrorKind::corrupt, "the image lists no level.");
  multiscale.has_systems = !first["coordinateSystems"].is_null();
  if (multiscale.has_systems) {
    parse_systems(first, multiscale);
  } else {
    multiscale.axes = parse_axes(first["axes"]);
    multiscale.common = parse_transforms(first["coordinateTransformations"]);
  }
  multiscale.name = first["name"].string_or("");
  if (const Json& level = first["metadata"]["from_level"]; level.is_integer())
    multiscale.from_level = static_cast<std::size_t>(std::clamp(level.real(""), 0.0, 1e6));
  multiscale.is_ours = first["metadata"]["method"] == Json("voxmill");
  return multiscale;
}

std::vector<Dimension> Multiscale::dimensions(const Dataset& dataset, std::size_t count) const {
  std::vector<Dimension> result = axes.empty() ? std::vector<Dimension>(count) : axes;
  if (result.size() != count) {
    fail(ErrorKind::corrupt, "the image has {} axes, but its level '{}' has {} dimensions.",
         result.size(), dataset.path, count);
  }
  name_dimensions(result);
  for (const Transform* transform : {&dataset.transform, &common}) {
    for (const auto* values : {&transform->scale, &transform->translation}) {
      if (!values->empty() && values->size() != count) {
        fail(ErrorKind::corrupt, "a transform of level '{}' has {} values for {} axes.",
             dataset.path, values->size(), count);
      }
    }
    for (std::size_t i = 0; i < count; ++i) {
      // Some writers put 0 for a size that they do not know.
      if (!transform->scale.empty() && transform->scale[i] != 0) {
        result[i].scale = result[i].scale.value_or(1) * transform->scale[i];
        result[i].translation *= transform->scale[i];
      }
      if (!transform->translation.empty()) result[i].translation += transform->translation[i];
      if (!std::isnormal(result[i].scale.value_or(1)) || !std::isfinite(result[i].translation))
        fail(ErrorKind::corrupt, "the transforms of level '{}' give a number out of range.",
             dataset.path);
    }
  }
  return result;
}

}  // namespace voxmill

#include "base/error.h"
#include "formats/multiscale.h"
#include "volume/units.h"

namespace voxmill {
namespace {

std::vector<Dimension> parse_axes(const Json& axes) {
  std::vector<Dimension> dimensions;
  if (axes.is_null()) return dimensions;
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
  if (dimensions.size() > rank) {
    fail(ErrorKind::unsupported, "the image has {} axes; at most {} are read.", dimensions.size(),
         rank);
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

/// Composes the list, whatever its order.
Transform parse_transforms(const Json& list) {
  Transform result;
  for (const Json& entry : list.items()) {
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

std::string parse_path(const Json& dataset) {
  std::vector<std::string_view> parts;
  const std::string& path = dataset["path"].string("the path of a level");
  for (const std::string_view part : split(path, '/')) {
    if (!part.empty() && part != ".") parts.push_back(part);
  }
  if (parts.empty() || std::ranges::count(parts, "..") > 0) {
    fail(ErrorKind::corrupt, "the level path '{}' does not lie within the image.", path);
  }
  return fmt::format("{}", fmt::join(parts, "/"));
}

}  // namespace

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
  Multiscale multiscale;
  multiscale.version = ome["version"].string_or(first["version"].string_or(""));
  if (!first["coordinateSystems"].is_null()) {
    fail(ErrorKind::unsupported, "OME-Zarr {} is not read; versions 0.1 to 0.5 are.",
         multiscale.version);
  }
  multiscale.axes = parse_axes(first["axes"]);
  multiscale.common = parse_transforms(first["coordinateTransformations"]);
  multiscale.method = first["type"].string_or("");
  for (const Json& dataset : first["datasets"].array("the list of datasets")) {
    multiscale.datasets.push_back(
        {parse_path(dataset), parse_transforms(dataset["coordinateTransformations"])});
  }
  if (multiscale.datasets.empty()) fail(ErrorKind::corrupt, "the image lists no level.");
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
    }
  }
  return result;
}

}  // namespace voxmill

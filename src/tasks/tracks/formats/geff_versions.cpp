#include "tasks/tracks/formats/geff_versions.h"

#include <cstring>

#include "base/error.h"
#include "tasks/tracks/limits.h"

namespace voxmill::tracks {
namespace {

constexpr std::array<std::string_view, 6> position_keys{
    "position_attr", "position_prop", "axis_names", "axis_units", "roi_min", "roi_max"};

/// The first versions have one array of positions; each of its columns becomes an axis.
void split_positions(Graph& graph) {
  Json& metadata = graph.metadata;
  const std::string stated =
      metadata["position_attr"].string_or(metadata["position_prop"].string_or(""));
  const Property* const found =
      graph.node_prop(stated) != nullptr ? graph.node_prop(stated) : graph.node_prop("position");
  if (!stated.empty() && found != nullptr && found->values.shape.size() == 2 &&
      found->values.elements == Elements::numbers) {
    const Property positions = *found;
    const Index count = positions.values.shape[1];
    check_count(count, most_axes, "axes");
    const Index size = item_size(positions.values.dtype);
    std::erase_if(graph.node_props,
                  [&](const Property& property) { return property.name == positions.name; });
    const auto item = [&](std::string_view key, Index i) {
      return std::ssize(metadata[key].items()) == count ? metadata[key].items()[i] : Json();
    };
    for (Index i = 0; i < count; ++i) {
      const std::string name = item("axis_names", i)
                                   .string_or(count <= 4 ? std::string(1, "tzyx"[4 - count + i])
                                                         : fmt::format("axis_{}", i));
      const Column values = make_column(positions.values.dtype, {rows_of(positions.values)});
      for (Index row = 0; row < rows_of(values); ++row)
        std::memcpy(&bytes_of(values)[row * size],
                    &bytes_of(positions.values)[(row * count + i) * size], size);
      if (graph.node_prop(name) == nullptr)
        graph.node_props.push_back({name, values, positions.missing});
      const bool time =
          to_lower(name) == "t" || to_lower(name) == "time" || to_lower(name) == "frame";
      Json axis = make_axis(name, time ? "time" : "space", item("axis_units", i).string_or(""));
      axis.member("min") = item("roi_min", i);
      axis.member("max") = item("roi_max", i);
      metadata.member("axes").push_back(std::move(axis));
    }
  }
  for (const std::string_view key : position_keys) metadata.erase(key);
}

/// A matrix that only scales and shifts goes into the axes. Any other is kept under `extra`.
void replace_affine(Json& metadata) {
  const Json affine = metadata["affine"];
  metadata.erase("affine");
  if (affine.is_null()) return;
  const Json::Array& rows = affine["matrix"].items();
  const std::size_t count = metadata["axes"].items().size();
  bool plain = rows.size() == count + 1;
  for (std::size_t i = 0; plain && i < count; ++i) {
    const std::vector<double> row = rows[i].reals("the affine matrix");
    plain = row.size() == count + 1 && row[i] != 0 &&
            std::ranges::count(std::span(row).first(count), 0.0) + 1 == static_cast<Index>(count);
  }
  if (!plain) metadata.member("extra").member("affine") = affine;
  for (std::size_t i = 0; plain && i < count; ++i) {
    metadata.member("axes").element(i).member("scale") = rows[i].items()[i].real("");
    metadata.member("axes").element(i).member("offset") = rows[i].items()[count].real("");
  }
}

}  // namespace

Json take_geff_metadata(Json& attributes) {
  Json metadata = attributes["geff"];
  attributes.erase("geff");
  if (!metadata.is_null()) return metadata;
  std::vector<std::string_view> keys{"geff_version", "directed", "axes"};
  keys.insert(keys.end(), position_keys.begin(), position_keys.end());
  for (const std::string_view key : keys) {
    if (!attributes[key].is_null()) metadata.member(key) = attributes[key];
    attributes.erase(key);
  }
  return metadata;
}

void upgrade(Graph& graph) {
  const std::string version = graph.metadata["geff_version"].string_or(geff_version);
  const auto major = to_integer(version.substr(0, version.find('.')));
  if (!major || *major > 1)
    fail(ErrorKind::unsupported, "GEFF version '{}' is not read; those up to 1 are.", version);
  if (*major == 1) return;
  split_positions(graph);
  replace_affine(graph.metadata);
  if (graph.metadata["extra"].is_null()) graph.metadata.erase("extra");
}

}  // namespace voxmill::tracks

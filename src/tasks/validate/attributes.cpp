#include "tasks/validate/attributes.h"

#include <algorithm>
#include <cctype>

#include "tasks/validate/checked_value.h"
#include "volume/units.h"

namespace voxmill::validation {
namespace {

bool is_alphanumeric(std::string_view text) {
  return !text.empty() &&
         std::ranges::all_of(text, [](unsigned char c) { return c < 128 && std::isalnum(c) != 0; });
}

/// OME-Zarr 0.4 states its version in each part of the metadata, and 0.5 only once, at the top.
void check_version(const CheckedValue& part, bool is_version_0_5) {
  if (is_version_0_5) return;
  const CheckedValue version = part.recommended("version");
  const std::string text = version.json().string_or("");
  if (text == "0.1" || text == "0.2" || text == "0.3") {
    part.findings().warn("outdated_version",
                         "{} is {}, which is outdated. Converting the image upgrades it.",
                         version.name(), text);
  } else {
    version.expect(text == "0.4", "\"0.4\" in Zarr v2");
  }
}

void check_axes(const CheckedValue& axes) {
  enum class Kind : std::uint8_t { time, other, space };  // in the order that axes must have
  std::vector<Kind> kinds;
  for (const CheckedValue& axis : axes.objects(2, "name")) {
    axis.optional("name").string();
    const std::string type = axis.recommended("type").string().value_or("");
    kinds.push_back(type == "time" ? Kind::time : type == "space" ? Kind::space : Kind::other);
    const auto unit = axis.optional("unit").string();
    if (!unit || kinds.back() == Kind::other) continue;
    const bool known = type == "time" ? time_unit(*unit) == unit : length_unit(*unit) == unit;
    if (!known)
      axes.findings().warn("unknown_unit", "{}.unit, '{}', is not one of the units of {}.",
                           axis.name(), *unit, type);
  }
  if (kinds.empty()) return;
  const auto spatial = std::ranges::count(kinds, Kind::space);
  const auto temporal = std::ranges::count(kinds, Kind::time);
  const auto others = std::ranges::count(kinds, Kind::other);
  if (spatial < 2 || spatial > 3 || temporal > 1 || others > 1) {
    axes.findings().error(
        "wrong_axes",
        "{} must have 2 or 3 of space, and at most one of time and one other; not {}, {} and {}.",
        axes.name(), spatial, temporal, others);
  } else if (!std::ranges::is_sorted(kinds)) {
    axes.findings().error("wrong_axes", "{} must be in the order time, channel, space.",
                          axes.name());
  }
}

void check_transforms(const CheckedValue& list, std::size_t axes) {
  std::vector<std::string> types;
  for (const CheckedValue& transform : list.objects(1)) {
    const CheckedValue type = transform.required("type");
    const std::string name = type.json().string_or("");
    if (!type.expect(name == "scale" || name == "translation", R"("scale" or "translation")"))
      return;
    types.push_back(name);
    const CheckedValue vector = transform.required(name);
    const std::vector<CheckedValue> values = vector.list(2);
    if (values.size() >= 2 && axes >= 2)
      vector.expect(values.size() == axes, fmt::format("a list of {}, as the axes are", axes));
    for (const CheckedValue& value : values) {
      if (value.number() && name == "scale" && value.json().real("") == 0)
        list.findings().warn("zero_scale", "{} is 0, so voxels have no size.", value.name());
    }
  }
  if (!types.empty() &&
      (types[0] != "scale" || types.size() > 2 || std::ranges::count(types, "scale") > 1))
    list.findings().error("wrong_transformations",
                          "{} must be one scale, and after it at most one translation.",
                          list.name());
}

void check_multiscale(const CheckedValue& multiscale, bool is_version_0_5) {
  check_version(multiscale, is_version_0_5);
  const std::string version = multiscale.json()["version"].string_or("");
  const bool predates_0_4 = !is_version_0_5 && version >= "0.1" && version < "0.4";
  const std::size_t axes = multiscale.json()["axes"].items().size();
  if (!predates_0_4) {
    check_axes(multiscale.required("axes"));
    multiscale.recommended("name").string();
    multiscale.recommended("type");
    multiscale.recommended("metadata");
    check_transforms(multiscale.optional("coordinateTransformations"), axes);
  } else if (version == "0.3") {
    for (const CheckedValue& axis : multiscale.required("axes").list(2))
      axis.expect(axis.json().is_string(), "a string in version 0.3");
  }
  for (const CheckedValue& dataset : multiscale.required("datasets").objects(1, "path")) {
    dataset.optional("path").string();
    if (!predates_0_4) check_transforms(dataset.required("coordinateTransformations"), axes);
  }
}

void check_omero(const CheckedValue& omero) {
  if (!omero.object()) return;
  for (const CheckedValue& channel : omero.required("channels").objects(0)) {
    const CheckedValue colour = channel.required("color");
    if (const auto text = colour.string();
        text && (text->size() != 6 ||
                 text->find_first_not_of("0123456789abcdefABCDEF") != std::string::npos))
      omero.findings().warn("wrong_colour", "{}, '{}', is not six hexadecimal digits.",
                            colour.name(), *text);
    channel.optional("label").string();
    channel.optional("family").string();
    channel.optional("active").expect(channel.json()["active"].is_bool(), "true or false");
    const CheckedValue window = channel.required("window");
    if (!window.object()) continue;
    for (const std::string_view key : {"min", "max", "start", "end"}) window.required(key).number();
  }
}

void check_label(const CheckedValue& label, bool is_version_0_5) {
  if (!label.object()) return;
  check_version(label, is_version_0_5);
  for (const CheckedValue& colour : label.recommended("colors").objects(1, "label-value")) {
    colour.optional("label-value").integer();
    const CheckedValue rgba = colour.optional("rgba");
    if (!rgba.expect(rgba.json().items().size() == 4, "a list of 4")) continue;
    for (const CheckedValue& part : rgba.list()) part.integer(0, 255);
  }
  for (const CheckedValue& property : label.optional("properties").objects(1, "label-value"))
    property.optional("label-value").integer();
  if (const CheckedValue source = label.optional("source"); source.object())
    source.optional("image").string();
}

std::vector<std::string> check_names(const CheckedValue& list) {
  std::vector<std::string> names;
  for (const CheckedValue& entry : list.objects(1, "name")) {
    const CheckedValue name = entry.optional("name");
    name.expect(is_alphanumeric(names.emplace_back(name.json().string_or(""))),
                "letters and digits");
  }
  return names;
}

void check_plate(const CheckedValue& plate, bool is_version_0_5) {
  if (!plate.object()) return;
  check_version(plate, is_version_0_5);
  plate.recommended("name").string();
  plate.optional("field_count").integer(1);
  for (const CheckedValue& acquisition : plate.optional("acquisitions").objects(0, "id")) {
    for (const std::string_view key : {"id", "starttime", "endtime"})
      acquisition.optional(key).integer(0);
    acquisition.recommended("maximumfieldcount").integer(1);
    acquisition.recommended("name").string();
    acquisition.optional("description").string();
  }
  const auto rows = check_names(plate.required("rows"));
  const auto columns = check_names(plate.required("columns"));
  for (const CheckedValue& well : plate.required("wells").objects(1, "path")) {
    const std::string path = well.json()["path"].string_or("");
    const auto parts = split(path, '/');
    const bool is_well_formed = well.optional("path").expect(
        parts.size() == 2 && std::ranges::all_of(parts, is_alphanumeric),
        "a row's name, a slash and a column's");
    const auto row = well.required("rowIndex").integer(0);
    const auto column = well.required("columnIndex").integer(0);
    if (!is_well_formed || !row || !column) continue;
    if (*row >= std::ssize(rows) || *column >= std::ssize(columns)) {
      plate.findings().error("misplaced_well", "{} lies outside the plate's {} x {} wells.",
                             well.name(), rows.size(), columns.size());
    } else if (parts[0] != rows[*row] || parts[1] != columns[*column]) {
      plate.findings().warn("misplaced_well", "the well at {} has the indices of {}/{}.", path,
                            rows[*row], columns[*column]);
    }
  }
}

void check_well(const CheckedValue& well, bool is_version_0_5) {
  if (!well.object()) return;
  check_version(well, is_version_0_5);
  for (const CheckedValue& image : well.required("images").objects(1, "path")) {
    image.optional("path").expect(is_alphanumeric(image.json()["path"].string_or("")),
                                  "letters and digits");
    image.optional("acquisition").integer();
  }
}

}  // namespace

bool check_attributes(const Json& attributes, int format, const Findings& findings) {
  const bool has_ome_key = !attributes["ome"].is_null();
  const CheckedValue ome(has_ome_key ? attributes["ome"] : attributes, has_ome_key ? "ome" : "",
                         findings);
  if (!ome.object()) return true;
  const auto has = [&](std::string_view key) { return ome.optional(key).is_present(); };
  const bool has_schema = std::ranges::any_of(
      std::array{"multiscales", "image-label", "plate", "well", "bioformats2raw.layout", "series"},
      has);
  const std::string version = ome.json()["version"].string_or("");
  if (has_ome_key && version.starts_with("0.6")) {
    findings.warn("unchecked_version",
                  "the metadata of version {} is checked only as far as it is read.", version);
    return true;
  }
  if (!has_schema && !has("labels")) return false;
  if (has_ome_key && !has_schema && !has("version")) {
    findings.warn("missing_version", "ome.version is missing.");
  } else if (has_ome_key) {
    ome.required("version").expect(version == "0.5", "\"0.5\"");
    if (format == 2)
      findings.error("wrong_zarr_version", "version 0.5 must be stored in Zarr v3, not v2.");
  } else if (format == 3 && has_schema) {
    findings.error("missing_ome_key",
                   "in Zarr v3 the metadata must stand under the key \"ome\", with its version.");
  } else if (format == 3) {
    findings.warn("missing_ome_key",
                  "the list of labels should stand under the key \"ome\"; some readers miss it.");
  }
  const bool is_version_0_5 = has_ome_key || format == 3;
  for (const CheckedValue& multiscale : ome.optional("multiscales").objects(1))
    check_multiscale(multiscale, is_version_0_5);
  if (has("multiscales")) check_omero(ome.optional("omero"));
  check_label(ome.optional("image-label"), is_version_0_5);
  check_plate(ome.optional("plate"), is_version_0_5);
  check_well(ome.optional("well"), is_version_0_5);
  for (const std::string_view key : {"labels", "series"}) {
    for (const CheckedValue& path : ome.optional(key).list()) path.string();
  }
  if (const auto layout = ome.optional("bioformats2raw.layout").integer(1, 3);
      layout && *layout != 3)
    findings.warn("outdated_version",
                  "bioformats2raw.layout is {}, which is outdated. Converting it upgrades it.",
                  *layout);
  return true;
}

}  // namespace voxmill::validation

#include "tasks/validate/attributes.h"

#include <algorithm>
#include <cctype>

#include "tasks/validate/field.h"
#include "volume/units.h"

namespace voxmill::validation {
namespace {

bool is_alphanumeric(std::string_view text) {
  return !text.empty() &&
         std::ranges::all_of(text, [](unsigned char c) { return c < 128 && std::isalnum(c) != 0; });
}

/// Version 0.4 states it in each part, and 0.5 once.
void check_version(const Field& part, bool is_new) {
  if (is_new) return;
  const Field version = part.recommended("version");
  const std::string text = version.json().string_or("");
  if (text == "0.1" || text == "0.2" || text == "0.3") {
    part.remarks().warn("{} is {}, which is outdated; voxmill convert upgrades it.", version.name(),
                        text);
  } else {
    version.expect(text == "0.4", "\"0.4\" in Zarr v2");
  }
}

void check_axes(const Field& axes) {
  std::string kinds;
  for (const Field& axis : axes.objects(2, "name")) {
    axis.optional("name").string();
    const std::string type = axis.recommended("type").string().value_or("");
    kinds += type == "time" ? '0' : type == "space" ? '2' : '1';
    const auto unit = axis.optional("unit").string();
    if (!unit || kinds.back() == '1') continue;
    const bool known = type == "time" ? time_unit(*unit) == unit : length_unit(*unit) == unit;
    if (!known)
      axes.remarks().warn("{}.unit, '{}', is not one of the units of {}.", axis.name(), *unit,
                          type);
  }
  if (kinds.empty()) return;
  const auto count = [&](char kind) { return std::ranges::count(kinds, kind); };
  if (count('2') < 2 || count('2') > 3 || count('0') > 1 || count('1') > 1) {
    axes.remarks().error(
        "{} must have 2 or 3 of space, and at most one of time and one other; not {}, {} and {}.",
        axes.name(), count('2'), count('0'), count('1'));
  } else if (!std::ranges::is_sorted(kinds)) {
    axes.remarks().error("{} must be in the order time, channel, space.", axes.name());
  }
}

void check_transforms(const Field& list, std::size_t axes) {
  std::vector<std::string> types;
  for (const Field& transform : list.objects(1)) {
    const Field type = transform.required("type");
    const std::string name = type.json().string_or("");
    if (!type.expect(name == "scale" || name == "translation", R"("scale" or "translation")"))
      return;
    types.push_back(name);
    const Field vector = transform.required(name);
    const std::vector<Field> values = vector.list(2);
    if (values.size() >= 2 && axes >= 2)
      vector.expect(values.size() == axes, fmt::format("a list of {}, as the axes are", axes));
    for (const Field& value : values) {
      if (value.number() && name == "scale" && value.json().real("") == 0)
        list.remarks().warn("{} is 0, so voxels have no size.", value.name());
    }
  }
  if (!types.empty() &&
      (types[0] != "scale" || types.size() > 2 || std::ranges::count(types, "scale") > 1))
    list.remarks().error("{} must be one scale, and after it at most one translation.",
                         list.name());
}

void check_multiscale(const Field& multiscale, bool is_new) {
  check_version(multiscale, is_new);
  const std::string version = multiscale.json()["version"].string_or("");
  const bool is_old = !is_new && version >= "0.1" && version < "0.4";
  const std::size_t axes = multiscale.json()["axes"].items().size();
  if (!is_old) {
    check_axes(multiscale.required("axes"));
    multiscale.recommended("name").string();
    multiscale.recommended("type");
    multiscale.recommended("metadata");
    check_transforms(multiscale.optional("coordinateTransformations"), axes);
  } else if (version == "0.3") {
    for (const Field& axis : multiscale.required("axes").list(2))
      axis.expect(axis.json().is_string(), "a string in version 0.3");
  }
  for (const Field& dataset : multiscale.required("datasets").objects(1, "path")) {
    dataset.optional("path").string();
    if (!is_old) check_transforms(dataset.required("coordinateTransformations"), axes);
  }
}

void check_omero(const Field& omero) {
  if (!omero.object()) return;
  for (const Field& channel : omero.required("channels").objects(0)) {
    const Field colour = channel.required("color");
    if (const auto text = colour.string();
        text && (text->size() != 6 ||
                 text->find_first_not_of("0123456789abcdefABCDEF") != std::string::npos))
      omero.remarks().warn("{}, '{}', is not six hexadecimal digits.", colour.name(), *text);
    channel.optional("label").string();
    channel.optional("family").string();
    channel.optional("active").expect(channel.json()["active"].is_bool(), "true or false");
    const Field window = channel.required("window");
    if (!window.object()) continue;
    for (const std::string_view key : {"min", "max", "start", "end"}) window.required(key).number();
  }
}

void check_label(const Field& label, bool is_new) {
  if (!label.object()) return;
  check_version(label, is_new);
  for (const Field& colour : label.recommended("colors").objects(1, "label-value")) {
    colour.optional("label-value").integer();
    const Field rgba = colour.optional("rgba");
    if (!rgba.expect(rgba.json().items().size() == 4, "a list of 4")) continue;
    for (const Field& part : rgba.list()) part.integer(0, 255);
  }
  for (const Field& property : label.optional("properties").objects(1, "label-value"))
    property.optional("label-value").integer();
  if (const Field source = label.optional("source"); source.object())
    source.optional("image").string();
}

std::vector<std::string> check_names(const Field& list) {
  std::vector<std::string> names;
  for (const Field& entry : list.objects(1, "name")) {
    const Field name = entry.optional("name");
    name.expect(is_alphanumeric(names.emplace_back(name.json().string_or(""))),
                "letters and digits");
  }
  return names;
}

void check_plate(const Field& plate, bool is_new) {
  if (!plate.object()) return;
  check_version(plate, is_new);
  plate.recommended("name").string();
  plate.optional("field_count").integer(1);
  for (const Field& acquisition : plate.optional("acquisitions").objects(0, "id")) {
    for (const std::string_view key : {"id", "starttime", "endtime"})
      acquisition.optional(key).integer(0);
    acquisition.recommended("maximumfieldcount").integer(1);
    acquisition.recommended("name").string();
    acquisition.optional("description").string();
  }
  const auto rows = check_names(plate.required("rows"));
  const auto columns = check_names(plate.required("columns"));
  for (const Field& well : plate.required("wells").objects(1, "path")) {
    const std::string path = well.json()["path"].string_or("");
    const auto parts = split(path, '/');
    const bool sound = well.optional("path").expect(
        parts.size() == 2 && std::ranges::all_of(parts, is_alphanumeric),
        "a row's name, a slash and a column's");
    const auto row = well.required("rowIndex").integer(0);
    const auto column = well.required("columnIndex").integer(0);
    if (!sound || !row || !column) continue;
    if (*row >= std::ssize(rows) || *column >= std::ssize(columns)) {
      plate.remarks().error("{} lies outside the plate's {} x {} wells.", well.name(), rows.size(),
                            columns.size());
    } else if (parts[0] != rows[*row] || parts[1] != columns[*column]) {
      plate.remarks().warn("the well at {} has the indices of {}/{}.", path, rows[*row],
                           columns[*column]);
    }
  }
}

void check_well(const Field& well, bool is_new) {
  if (!well.object()) return;
  check_version(well, is_new);
  for (const Field& image : well.required("images").objects(1, "path")) {
    image.optional("path").expect(is_alphanumeric(image.json()["path"].string_or("")),
                                  "letters and digits");
    image.optional("acquisition").integer();
  }
}

}  // namespace

bool check_attributes(const Json& attributes, int format, const Remarks& remarks) {
  const bool wrapped = !attributes["ome"].is_null();
  const Field ome(wrapped ? attributes["ome"] : attributes, wrapped ? "ome" : "", remarks);
  if (!ome.object()) return true;
  const auto has = [&](std::string_view key) { return ome.optional(key).is_present(); };
  const bool has_schema = std::ranges::any_of(
      std::array{"multiscales", "image-label", "plate", "well", "bioformats2raw.layout", "series"},
      has);
  const std::string version = ome.json()["version"].string_or("");
  if (wrapped && version.starts_with("0.6")) {
    remarks.warn("the metadata of version {} is checked only as far as it is read.", version);
    return true;
  }
  if (!has_schema && !has("labels")) return false;
  if (wrapped && !has_schema && !has("version")) {
    remarks.warn("ome.version is missing.");
  } else if (wrapped) {
    ome.required("version").expect(version == "0.5", "\"0.5\"");
    if (format == 2) remarks.error("version 0.5 must be stored in Zarr v3, not v2.");
  } else if (format == 3 && has_schema) {
    remarks.error("in Zarr v3 the metadata must stand under the key \"ome\", with its version.");
  } else if (format == 3) {
    remarks.warn("the list of labels should stand under the key \"ome\"; some readers miss it.");
  }
  const bool is_new = wrapped || format == 3;
  for (const Field& multiscale : ome.optional("multiscales").objects(1))
    check_multiscale(multiscale, is_new);
  if (has("multiscales")) check_omero(ome.optional("omero"));
  check_label(ome.optional("image-label"), is_new);
  check_plate(ome.optional("plate"), is_new);
  check_well(ome.optional("well"), is_new);
  for (const std::string_view key : {"labels", "series"}) {
    for (const Field& path : ome.optional(key).list()) path.string();
  }
  if (const auto layout = ome.optional("bioformats2raw.layout").integer(1, 3);
      layout && *layout != 3)
    remarks.warn("bioformats2raw.layout is {}, which is outdated; voxmill convert upgrades it.",
                 *layout);
  return true;
}

}  // namespace voxmill::validation

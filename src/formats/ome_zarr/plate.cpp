#include "formats/ome_zarr/plate.h"

#include "base/error.h"

namespace voxmill {
namespace {

/// The place of a row or column on the plate, from 1 on. It is 0 for a name that gives none.
Index line_number(const std::string& name) {
  return to_integer(name).value_or(row_number(name));
}

/// Names a row or column in the manner of another: with letters, or with as many digits.
std::string line_name_like(const std::string& model, Index number) {
  if (to_integer(model))
    return fmt::format("{:0{}}", number, model.starts_with('0') ? model.size() : 1);
  return model == to_lower(model) ? to_lower(row_name(number)) : row_name(number);
}

/// Spells a new row or column as the plate would. Its lowest name of the same kind shows how,
/// unless that is a word, or is too long to show whether there are zeros in front.
std::string spelling_among(const Json::Array& lines, const std::string& name) {
  const bool is_number = to_integer(name).has_value();
  std::string model;
  for (const Json& line : lines) {
    const std::string other = line["name"].string_or("");
    if (line_number(other) > 0 && to_integer(other).has_value() == is_number &&
        (model.empty() || line_number(other) < line_number(model)))
      model = other;
  }
  const bool shows_how = model.size() == 1 || model.starts_with('0') ||
                         (is_number && !model.empty() && model.size() < name.size());
  return shows_how && line_number(name) > 0 ? line_name_like(model, line_number(name)) : name;
}

/// Returns the index of a row or column, which is added if it is new. `what` is "row" or "column".
Index list_line(Json& plate, std::string_view what, const std::string& name) {
  const std::string list_key = fmt::format("{}s", what);
  const Json::Array& listed =
      plate[list_key].array(fmt::format("the plate's list of {}", list_key));
  const auto name_of = [](const Json& line) { return line["name"].string_or(""); };
  if (const auto same = std::ranges::find(listed, name, name_of); same != listed.end())
    return same - listed.begin();
  Json::Array lines = listed;
  const Index number = line_number(name);
  const std::string model = lines.empty() ? name : name_of(lines[0]);
  bool is_complete = number <= most_plate_lines;
  Index index = std::ssize(lines);
  for (Index i = std::ssize(lines); i-- > 0;) {
    const std::string other = name_of(lines[i]);
    if (to_lower(other) == to_lower(name) ||
        (to_integer(name) && to_integer(other) == to_integer(name))) {
      fail({ErrorKind::mismatch, "other_spelling"}, "the plate calls this {} {}, and not {}.", what,
           other, name);
    }
    is_complete = is_complete && other == line_name_like(model, i + 1);
    if (number > 0 && line_number(other) > number) index = i;
  }
  if (const std::string spelt = spelling_among(lines, name); spelt != name) {
    fail({ErrorKind::mismatch, "other_spelling"},
         "the plate spells its {} in another way. Write {}, and not {}.", list_key, spelt, name);
  }
  while (is_complete && index == std::ssize(lines) && index + 1 < number)
    lines.emplace_back(Json::Object{{"name", line_name_like(model, ++index)}});
  lines.insert(lines.begin() + index, Json::Object{{"name", name}});
  plate.member(list_key) = std::move(lines);
  const std::string index_key = fmt::format("{}Index", what);
  for (std::size_t i = 0; i < plate["wells"].items().size(); ++i) {
    Json& well = plate.member("wells").element(i);
    if (well[index_key].is_integer() && well[index_key].integer("") >= index)
      well.member(index_key) = well[index_key].integer("") + 1;
  }
  return index;
}

}  // namespace

std::string row_name(Index number) {
  std::string name;
  for (; number > 0; number = (number - 1) / 26)
    name.insert(name.begin(), static_cast<char>('A' + (number - 1) % 26));
  return name;
}

Index row_number(std::string_view name) {
  if (name.size() > 2) return 0;
  Index number = 0;
  for (const char letter : to_lower(name)) {
    if (letter < 'a' || letter > 'z') return 0;
    number = 26 * number + (letter - 'a' + 1);
  }
  return number;
}

zarr::Node make_plate_group(std::string_view name) {
  const Json plate = Json::Object{{"name", valid_utf8(name)},
                                  {"rows", Json::Array{}},
                                  {"columns", Json::Array{}},
                                  {"wells", Json::Array{}},
                                  {"field_count", 1}};
  return zarr::make_group(2, Json::Object{{"plate", plate}});
}

zarr::Node make_well_group(const std::vector<std::string>& keys) {
  Json::Array images;
  for (const std::string& key : keys) images.emplace_back(Json::Object{{"path", key}});
  return zarr::make_group(2, Json::Object{{"well", Json::Object{{"images", images}}}});
}

void list_well(Json& plate, const std::string& row, const std::string& column, Index fields) {
  // A plate that states no count may have fuller wells than this one.
  if (plate["field_count"].is_integer() && plate["field_count"].integer("") < fields)
    plate.member("field_count") = fields;
  const std::string key = join_key(row, column);
  const auto is_own = [&](const Json& well) { return well["path"].string_or("") == key; };
  if (std::ranges::any_of(plate["wells"].array("the plate's list of wells"), is_own)) return;
  const std::pair place{list_line(plate, "row", row), list_line(plate, "column", column)};
  const auto is_later = [&](const Json& well) {
    return well["rowIndex"].is_integer() && well["columnIndex"].is_integer() &&
           std::pair(well["rowIndex"].integer(""), well["columnIndex"].integer("")) > place;
  };
  Json& wells = plate.member("wells");
  const auto index = std::ranges::find_if(wells.items(), is_later) - wells.items().begin();
  wells.push_back(
      Json::Object{{"path", key}, {"rowIndex", place.first}, {"columnIndex", place.second}});
  for (auto i = std::ssize(wells.items()) - 1; i > index; --i)
    std::swap(wells.element(i), wells.element(i - 1));
}

}  // namespace voxmill

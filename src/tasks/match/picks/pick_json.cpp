#include "tasks/match/picks/pick_json.h"

#include "base/error.h"
#include "volume/units.h"

namespace voxmill::matching {
namespace {

constexpr std::array<std::string_view, 3> location_keys{"x", "y", "z"};
constexpr std::array<double Pick::*, 3> location_members{&Pick::x, &Pick::y, &Pick::z};

double finite_real(const Json& json, std::string_view what) {
  const double value = json.real(what);
  if (!std::isfinite(value)) fail(ErrorKind::corrupt, "{} is not finite.", what);
  return value;
}

/// Reads one pick, in the unit of its file. `matrix` is null, or has `side` rows and columns.
Pick read_json_point(const Json& point, const Json& matrix, std::size_t side, bool is_oriented) {
  Pick pick{.rot = no_angle, .tilt = no_angle, .psi = no_angle};
  for (std::size_t i = 0; i < 3; ++i)
    pick.*location_members.at(i) =
        finite_real(point["location"][location_keys.at(i)], fmt::format("location.{}", "xyz"[i]));
  if (!point["score"].is_null()) pick.score = finite_real(point["score"], "score");
  if (matrix.is_null()) return pick;
  const auto is_whole = [&](const Json& list) { return list.items().size() == side; };
  if (!is_whole(matrix) || !std::ranges::all_of(matrix.items(), is_whole))
    fail(ErrorKind::corrupt, "its matrix is not {0} x {0}.", side);
  Rotation rotation{};
  for (std::size_t i = 0; i < 3; ++i) {
    const Json::Array& row = matrix.items()[i].items();
    for (std::size_t j = 0; j < 3; ++j) rotation.at(3 * i + j) = finite_real(row[j], "matrix");
    // copick adds the last column to the location.
    if (side == 4) pick.*location_members.at(i) += finite_real(row[3], "matrix");
  }
  if (!is_oriented) return pick;
  check_rotations({rotation}, false);
  const auto [rot, tilt, psi] = relion_angles(Quaternion::of(rotation).matrix());
  return {pick.x, pick.y, pick.z, rot, tilt, psi, pick.score};
}

PickFile read_copick(Json document, const Info& tomogram) {
  PickFile file{.kind = PickKind::copick};
  if (!document["points"].is_null()) file.points = document["points"].array("points");
  document.erase("points");
  const std::string unit = document["unit"].string_or("angstrom");
  if (!length_ratio(unit, "angstrom"))
    fail(ErrorKind::unsupported, "its unit is '{}', which is no length.", unit);
  const bool is_oriented = document["trust_orientation"] != Json(false);
  for (const Json& point : file.points) {
    Pick pick = naming(fmt::format("pick {}", file.picks.size() + 1), [&] {
      return read_json_point(point, point["transformation_"], 4, is_oriented);
    });
    for (int i = 0; i < 3; ++i) {
      const Axis& axis = tomogram.axes.at(axis_x - i);
      const auto ratio = length_ratio(axis.unit, unit);
      if (!ratio)
        fail(ErrorKind::mismatch,
             "copick's picks are lengths, and the volume has no voxel size. Pass `voxel_size=` "
             "and `unit=`.");
      pick.*location_members.at(i) /= axis.scale * *ratio;
    }
    file.picks.push_back(pick);
  }
  file.document = std::move(document);
  return file;
}

PickFile read_ndjson(std::string_view text) {
  PickFile file{.kind = PickKind::ndjson};
  Index number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    if (trim(line).empty()) continue;
    naming(fmt::format("line {}", number), [&] {
      const Json& point = file.points.emplace_back(Json::parse(line));
      file.picks.push_back(read_json_point(point, point["xyz_rotation_matrix"], 3, true));
    });
  }
  return file;
}

/// Returns a pick's object: the one that it came with, if there is one, with the new values.
Json json_point(const PickList& list, PickKind kind, std::size_t index) {
  const Pick& pick = list.picks[index];
  const bool is_copick = kind == PickKind::copick;
  Json point =
      list.source != nullptr && list.source->kind == kind ? list.source->points.at(index) : Json();
  if (!is_copick) point.member("type") = has_angles(pick) ? "orientedPoint" : "point";
  for (std::size_t i = 0; i < 3; ++i) {
    const auto& sizes = list.frame.voxel_size;
    const double value = pick.*location_members.at(i) * (is_copick && sizes ? sizes->at(2 - i) : 1);
    if (!std::isfinite(value)) fail(ErrorKind::mismatch, "pick {} has no position.", index + 1);
    point.member("location").member(location_keys.at(i)) = value;
  }
  const Rotation r =
      (has_angles(pick) ? Quaternion::from_relion(pick.rot, pick.tilt, pick.psi) : Quaternion{})
          .matrix();
  Json matrix;
  for (std::size_t i = 0; i < 9; i += 3) {
    Json row = Json::list(std::span(r).subspan(i, 3));
    if (is_copick) row.push_back(0.0);
    matrix.push_back(std::move(row));
  }
  if (is_copick) {
    matrix.push_back(Json::Array{0.0, 0.0, 0.0, 1.0});
    point.member("transformation_") = std::move(matrix);
    if (point["instance_id"].is_null()) point.member("instance_id") = 0;
  } else if (has_angles(pick)) {
    point.member("xyz_rotation_matrix") = std::move(matrix);
  }
  if (std::isfinite(pick.score)) point.member("score") = pick.score;
  return point;
}

/// A line break in printed JSON is always between values, since strings escape theirs.
std::string on_one_line(const Json& json) {
  const std::string printed = json.dump();
  std::string text;
  for (const std::string_view line : split(printed, '\n')) {
    if (text.ends_with(',')) text += ' ';
    text += trim(line);
  }
  return text;
}

}  // namespace

bool is_json_picks(std::string_view start) {
  return trim(start).starts_with('{') &&
         (start.find("\"pickable_object_name\"") != std::string_view::npos ||
          start.find("\"location\"") != std::string_view::npos);
}

PickFile read_json_picks(std::string_view text, const Info& tomogram) {
  if (!trim(text).empty() && !is_json_picks(text))
    fail(ErrorKind::mismatch,
         "it is neither copick's JSON of picks nor the CryoET Data Portal's ndjson.");
  const bool is_copick = text.find("\"pickable_object_name\"") != std::string_view::npos ||
                         text.find("\"points\"") != std::string_view::npos;
  return is_copick ? read_copick(Json::parse(text), tomogram) : read_ndjson(text);
}

std::string copick_text(const Path& path, const PickList& list, const Context& context) {
  const auto& sizes = list.frame.voxel_size;
  if (!sizes)
    fail(ErrorKind::mismatch, "copick needs the tomogram's voxel size, and the search had none.");
  const bool has_source = list.source != nullptr && list.source->kind == PickKind::copick;
  Json document = has_source ? list.source->document : Json();
  const std::string stem = valid_utf8(path.stem().native());
  const std::vector<std::string_view> parts = split(stem, '_');
  const bool is_named = parts.size() == 3 && std::ranges::count(parts, "") == 0;
  std::string object = stem;
  std::ranges::replace(object, '_', '-');
  const auto set = [&](std::string_view key, std::size_t part, std::string_view otherwise) {
    document.member(key) = is_named ? std::string(parts[part]) : document[key].string_or(otherwise);
  };
  set("pickable_object_name", 2, object);
  set("user_id", 0, "voxmill");
  set("session_id", 1, "0");  // copick takes session 0 for a tool's.
  if (!is_named)
    context.note("copick_file_name",
                 "copick finds picks by their path, such as "
                 "ExperimentRuns/RUN/Picks/voxmill_0_ribosome.json for the user voxmill, the "
                 "session 0 and the object ribosome.");
  if (!document["run_name"].is_string()) document.member("run_name") = list.name;
  document.member("voxel_spacing") = sizes->back();
  document.member("unit") = "angstrom";
  document.member("trust_orientation") = std::ranges::all_of(list.picks, has_angles);
  Json::Array points;
  for (std::size_t i = 0; i < list.picks.size(); ++i)
    points.push_back(json_point(list, PickKind::copick, i));
  document.member("points") = std::move(points);
  return document.dump();
}

std::string ndjson_text(const PickList& list) {
  std::string text;
  for (std::size_t i = 0; i < list.picks.size(); ++i)
    text += on_one_line(json_point(list, PickKind::ndjson, i)) + '\n';
  return text;
}

}  // namespace voxmill::matching

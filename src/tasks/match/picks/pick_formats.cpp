#include "base/error.h"
#include "tasks/match/picks/picking.h"
#include "text/csv.h"

namespace voxmill::matching {
namespace {

/// Quotes a STAR value that would otherwise be read as several values, a keyword or a comment.
std::string star_text(const std::string& text) {
  const std::string lower = to_lower(text);
  const bool plain = !text.empty() && text.find_first_of(" \t'\"#") == std::string::npos &&
                     std::string_view("_$;[]").find(text[0]) == std::string_view::npos &&
                     !lower.starts_with("data_") && !lower.starts_with("loop_") &&
                     !lower.starts_with("save_") && !lower.starts_with("stop_") &&
                     !lower.starts_with("global_") && text != "." && text != "?";
  const bool has_double = text.find('"') != std::string::npos;
  const auto is_control = [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7F; };
  if (std::ranges::any_of(text, is_control) ||
      (has_double && text.find('\'') != std::string::npos)) {
    fail(ErrorKind::mismatch,
         "a STAR file cannot hold the tomogram's name, with its line break, control character or "
         "both kinds of quote. Pass `name=`.");
  }
  return plain ? text : has_double ? "'" + text + "'" : '"' + text + '"';
}

/// Formats a STAR file. Its three columns of positions are named `prefix` + X, Y or Z + `suffix`,
/// and hold `coordinate(position, length of the axis, voxel size)`.
template <class Coordinate>
std::string star(const std::vector<PickList>& lists, std::string_view name_column,
                 std::string_view prefix, std::string_view suffix, const Coordinate& coordinate) {
  std::vector<std::string> columns{std::string(name_column)};
  for (const char axis : {'X', 'Y', 'Z'})
    columns.push_back(fmt::format("{}{}{}", prefix, axis, suffix));
  columns.insert(columns.end(),
                 {"rlnAngleRot", "rlnAngleTilt", "rlnAnglePsi", "rlnAutopickFigureOfMerit"});
  std::string text = "# version 30001\n\ndata_particles\n\nloop_\n";
  for (std::size_t i = 0; i < columns.size(); ++i)
    text += fmt::format("_{} #{}\n", columns[i], i + 1);
  for (const PickList& list : lists) {
    const std::string quoted = star_text(list.name);
    const auto along = [&](double position, int axis) {
      const auto& sizes = list.frame.voxel_size;
      return coordinate(position, static_cast<double>(list.frame.shape[axis]),
                        sizes ? sizes->at(axis - axis_z) : 1);
    };
    for (const Pick& p : list.picks) {
      text += fmt::format("{} {:.6f} {:.6f} {:.6f} {:.6f} {:.6f} {:.6f} {:.7g}\n", quoted,
                          along(p.x, axis_x), along(p.y, axis_y), along(p.z, axis_z), p.rot, p.tilt,
                          p.psi, p.score);
    }
  }
  return text;
}

/// Dynamo turns the template clockwise about z, its new x and its new z: R = Rz(-tdrot) Rx(-tilt)
/// Rz(-narot). A turn about y is one about x between two quarter turns.
std::string dynamo(const std::vector<PickList>& lists) {
  std::string text;
  Index tag = 0;
  for (std::size_t i = 0; i < lists.size(); ++i) {
    for (const Pick& p : lists[i].picks) {
      text += fmt::format(
          "{} 1 1 0 0 0 {:.6f} {:.6f} {:.6f} {:.7g} 0 0 0 0 0 0 0 0 0 {} 0 1 0 {:.6f} {:.6f} "
          "{:.6f} 0 0 0 0 0 0 0 0 0\n",
          ++tag, std::remainder(p.psi - 90, 360), p.tilt, std::remainder(p.rot + 90, 360), p.score,
          i + 1, p.x + 1, p.y + 1, p.z + 1);
    }
  }
  return text;
}

std::string tsv(const std::vector<PickList>& lists) {
  const bool several = lists.size() > 1;
  std::string text = fmt::format("x\ty\tz\trot\ttilt\tpsi\tscore{}\n", several ? "\ttomogram" : "");
  for (const PickList& list : lists) {
    const std::string name = several ? "\t" + csv_text(list.name) : "";
    for (const Pick& p : list.picks)
      text += fmt::format("{:.4f}\t{:.4f}\t{:.4f}\t{:.6f}\t{:.6f}\t{:.6f}\t{:.7g}{}\n", p.x, p.y,
                          p.z, p.rot, p.tilt, p.psi, p.score, name);
  }
  return text;
}

}  // namespace

std::string format_picks(const Path& path, std::vector<PickList> lists,
                         const ExportOptions& options, const Context& context) {
  const std::string ending = to_lower(path.extension().native());
  const std::string format = !options.format.empty() ? options.format
                             : ending == ".tbl"      ? "dynamo"
                             : ending == ".tsv"      ? "tsv"
                                                     : "relion5";
  if (!options.name.empty() && lists.size() != 1)
    fail(ErrorKind::invalid_argument, "a name is for one tomogram, and there are {}.",
         lists.size());
  if (!options.name.empty()) lists[0].name = options.name;
  for (PickList& list : lists) {
    list.name = valid_utf8(list.name);
    list.picks = list.frame.to_stored(std::move(list.picks));
  }
  if (options.tilt_pixel_size && (format != "relion4" || !(*options.tilt_pixel_size > 0))) {
    fail(ErrorKind::invalid_argument,
         "the tilt series' pixel size is for the format relion4, and must be positive.");
  }
  if (options.format.empty() && format == "relion5" && ending != ".star") {
    context.note(
        "default_pick_format",
        "the picks are written as a STAR file for RELION 5. For another kind, pass `format=`.");
  }
  if (format == "tsv") return tsv(lists);
  if (format == "dynamo") return dynamo(lists);
  if (format == "warp") {
    for (PickList& list : lists) list.name += list.name.ends_with(".tomostar") ? "" : ".tomostar";
    return star(lists, "rlnMicrographName", "rlnCoordinate", "",
                [](double position, double length, double /*size*/) { return position / length; });
  }
  if (format != "relion5" && format != "relion4") {
    fail(ErrorKind::invalid_argument,
         "'{}' is not a format of picks. Choose from relion5, relion4, warp, dynamo, tsv.", format);
  }
  if (std::ranges::any_of(lists, [](const PickList& list) { return !list.frame.voxel_size; }) &&
      (format == "relion5" || options.tilt_pixel_size)) {
    fail(ErrorKind::mismatch, "{} needs the tomogram's voxel size, and the search had none.",
         format);
  }
  if (format == "relion5") {
    return star(lists, "rlnTomoName", "rlnCenteredCoordinate", "Angst",
                [](double position, double length, double size) {
                  return length > 1 ? (position - length / 2) * size : 0;
                });
  }
  if (!options.tilt_pixel_size) {
    fail(ErrorKind::invalid_argument,
         "RELION 4 counts pixels of the unbinned tilt series. Give their size in angstroms with "
         "`tilt_pixel_size=`.");
  }
  return star(lists, "rlnTomoName", "rlnCoordinate", "",
              [&](double position, double /*length*/, double size) {
                return position * (size / options.tilt_pixel_size.value_or(size));
              });
}

}  // namespace voxmill::matching

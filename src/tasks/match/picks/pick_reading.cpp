#include "tasks/match/picks/pick_reading.h"

#include <set>

#include "base/error.h"
#include "tasks/match/picks/pick_json.h"
#include "tasks/match/picks/star_pixels.h"
#include "tasks/match/picks/tomogram_names.h"
#include "tasks/match/rotations/quaternion.h"
#include "text/csv_table.h"
#include "text/numbers.h"
#include "volume/units.h"

namespace voxmill::matching {
namespace {

Table read_dynamo(std::string_view text) {
  Table table{Row(23), {}};
  std::ranges::copy(std::array{"xshift", "yshift", "zshift", "tdrot", "tilt", "narot", "score"},
                    table.columns.begin() + 3);
  table.columns.insert(table.columns.end(), {"x", "y", "z"});
  for (const std::string_view line : split(text, '\n')) {
    if (Row words = words_of(line); !words.empty()) table.rows.push_back(std::move(words));
  }
  return table;
}

/// Reads a table with the columns x and y. Lines above its header are skipped.
Table read_columns(std::string_view text) {
  const auto header_rows = [](const CsvTable& csv) {
    const auto has = [&](const char* name) {
      return std::ranges::count(csv.names(), name, to_lower) > 0;
    };
    return has("x") && has("y") ? 1 : 0;
  };
  const CsvTable csv(text, header_rows,
                     "this is no STAR file or Dynamo table, and it has no columns x and y.");
  Table table{.rows = std::vector<Row>(csv.rows())};
  for (std::size_t column = 0; column < csv.names().size(); ++column) {
    table.spellings.push_back(csv.names()[column]);
    const bool is_name = table.columns.emplace_back(to_lower(csv.names()[column])) == "tomogram";
    for (Index row = 0; row < csv.rows(); ++row) {
      const CsvCell& cell = csv.cell(row, column);
      const std::string own(trim(cell.quoted ? unguarded(cell.text) : cell.text));
      table.rows[row].push_back(is_name ? own : csv.as_number(row, column).value_or(own));
    }
  }
  return table;
}

/// Drops the picks of other tomograms. Unless `space.is_named`, a file that has only one tomogram
/// is taken whatever it calls that.
void keep_tomogram(Table& table, const PickSpace& space) {
  const auto column = table.find_any({"rlntomoname", "rlnmicrographname", "tomogram"});
  if (!column) return;
  const auto name_in = [&](const Row& row) { return Path(row.at(*column)).filename().native(); };
  std::set<std::string> names;
  for (const Row& row : table.rows) names.insert(name_in(row));
  if (names.size() <= (space.is_named ? 0 : 1)) return;
  std::vector<std::string> tried{space.name};
  tried.insert(tried.end(), space.other_names.begin(), space.other_names.end());
  const std::set<std::string> own = names_of_tomogram(tried, names);
  if (own.empty())
    fail(ErrorKind::mismatch, "it has picks of {}, such as {}, but none of {}.{}",
         counted(std::ssize(names), "tomogram"), *names.begin(), space.name,
         space.is_named ? phrase(" If that is its name, pass `name=`.") : "");
  std::erase_if(table.rows, [&](const Row& row) { return !own.contains(name_in(row)); });
}

/// Drops the picks of other tomograms from a Dynamo table. The user must give the number, since one
/// in the tomogram's file name need not be the table's.
void keep_number(Table& table, const std::string& given) {
  constexpr std::size_t column = 19;
  std::set<double> numbers;
  const auto number_in = [](const Row& row) { return saved_number(row[column]).value_or(0); };
  for (const Row& row : table.rows) numbers.insert(number_in(row));
  if (numbers.size() <= 1) return;
  const std::optional<double> own = saved_number(given);
  if (!own || !numbers.contains(*own))
    fail(ErrorKind::mismatch,
         "it has picks of {}, which column 20 numbers from {} to {}{}. Read them with this one's "
         "number as `name=`, or use a STAR file, which names them.",
         counted(std::ssize(numbers), "tomogram"), *numbers.begin(), *numbers.rbegin(),
         own ? ", but none of " + given : "");
  std::erase_if(table.rows, [&](const Row& row) { return number_in(row) != own; });
}

/// Returns the values of the first of these columns that the table has, or else none.
std::vector<double> numbers_in(const Table& table, std::initializer_list<std::string> names) {
  const auto column = table.find_any(names);
  std::vector<double> values;
  for (std::size_t row = 0; column && row < table.rows.size(); ++row) {
    const auto value = saved_number(table.rows[row][*column]);
    if (!value)
      fail(ErrorKind::corrupt, "pick {} has '{}' for {}.", row + 1, table.rows[row][*column],
           table.columns[*column].size() == 1 ||
                   table.columns[*column].find("coordinate") != std::string::npos
               ? "a coordinate"
               : table.columns[*column]);
    values.push_back(*value);
  }
  return values;
}

/// Reads rotations from three columns of RELION's angles. Returns none if a column is missing.
Quaternions turns_in(const Table& table, const std::string& prefix) {
  const auto rot = numbers_in(table, {prefix + "rot"});
  const auto tilt = numbers_in(table, {prefix + "tilt"});
  const auto psi = numbers_in(table, {prefix + "psi"});
  Quaternions turns;
  for (std::size_t i = 0; i < std::min({rot.size(), tilt.size(), psi.size()}); ++i)
    turns.push_back(Quaternion::from_relion(rot[i], tilt[i], psi[i]));
  return turns;
}

constexpr std::array<double Pick::*, 3> coordinates{&Pick::x, &Pick::y, &Pick::z};

/// Returns for each row the pixel size of its coordinates and origins. 0 stands for voxels.
std::vector<StarPixels> pixels_of(const Table& table, const Table& optics, const PickSpace& space) {
  const double given = space.tilt_pixel_size.value_or(0);
  const bool counts_pixels = !table.find("rlncenteredcoordinatexangst") || table.find("rlnoriginx");
  std::vector<StarPixels> all(table.rows.size());
  if (counts_pixels && (given == 0 || space.trusts_stated_size))
    all = read_star_pixels(table, optics);
  for (StarPixels& pixels : all) {
    if (pixels.coordinate == 0) pixels = {given, given};
  }
  return all;
}

void read_positions(const Table& table, const Table& optics, PickKind kind, const PickSpace& space,
                    std::vector<Pick>& picks) {
  const Info& tomogram = space.tomogram;
  const bool centred = table.find("rlncenteredcoordinatexangst").has_value();
  const auto angstroms = [&](int axis) {
    const auto ratio = length_ratio(tomogram.axes[axis].unit, "angstrom");
    if (!ratio)
      fail(ErrorKind::mismatch,
           "the picks are in angstroms, or in pixels of a stated size, and the volume has no voxel "
           "size. Pass `voxel_size=` and `unit=`.");
    return tomogram.axes[axis].scale * *ratio;
  };
  const auto in_voxels = [&](double value, double pixel, int axis) {
    return pixel > 0 && value != 0 ? value * (pixel / angstroms(axis)) : value;
  };
  const std::vector<StarPixels> pixels = kind == PickKind::star
                                             ? pixels_of(table, optics, space)
                                             : std::vector<StarPixels>(picks.size());
  std::array<std::vector<double>, 3> values;
  double greatest = 0;
  for (int i = 0; i < 3; ++i) {
    const char letter = "xyz"[i];
    if (tomogram.shape[axis_x - i] == 1) continue;
    const std::string own = centred ? fmt::format("rlncenteredcoordinate{}angst", letter)
                            : kind == PickKind::star ? fmt::format("rlncoordinate{}", letter)
                                                     : std::string(1, letter);
    if (!table.find(own)) fail(ErrorKind::corrupt, "the picks have no coordinate {}.", letter);
    values.at(i) = numbers_in(table, {own});
    for (const double value : values.at(i)) greatest = std::max(greatest, value);
  }
  const Quaternions frames = turns_in(table, "rlntomosubtomogram");
  for (int i = 0; i < 3; ++i) {
    const int axis = axis_x - i;
    const auto length = static_cast<double>(tomogram.shape[axis]);
    const auto shifts = numbers_in(table, {fmt::format("{}shift", "xyz"[i])});
    for (std::size_t row = 0; row < values.at(i).size(); ++row) {
      double value = values.at(i)[row];
      if (centred) {
        value = value / angstroms(axis) + length / 2;
      } else if (kind == PickKind::dynamo) {
        value += shifts[row] - 1;
      } else if (kind == PickKind::star && greatest <= 1) {
        value *= length;  // Warp counts in fractions of the volume
      } else {
        value = in_voxels(value, pixels[row].coordinate, axis);
      }
      picks[row].*coordinates.at(i) = value;
    }
  }
  // RELION's refined origins are shifts in the frame of the subtomogram, which are subtracted.
  for (int j = 0; j < 3; ++j) {
    const std::string in_pixels = fmt::format("rlnorigin{}", "xyz"[j]);
    const std::string in_angstroms = in_pixels + "angst";
    const bool has_angstroms = table.find(in_angstroms).has_value();
    const auto origins = numbers_in(table, {in_angstroms, in_pixels});
    for (std::size_t row = 0; row < origins.size(); ++row) {
      const Rotation frame = (frames.empty() ? Quaternion{} : frames[row]).matrix();
      for (int i = 0; i < 3; ++i) {
        if (origins[row] != 0 && tomogram.shape[axis_x - i] > 1)
          picks[row].*coordinates.at(i) -=
              frame.at(3 * i + j) *
              in_voxels(origins[row], has_angstroms ? 1 : pixels[row].origin, axis_x - i);
      }
    }
  }
}

void read_angles(const Table& table, PickKind kind, std::vector<Pick>& picks) {
  Quaternions turns = turns_in(table, kind == PickKind::star ? "rlnangle" : "");
  const Quaternions frames = turns_in(table, "rlntomosubtomogram");
  if (turns.empty()) turns.resize(frames.size());
  for (std::size_t i = 0; i < frames.size(); ++i) turns[i] = frames[i] * turns[i];
  if (kind == PickKind::dynamo) {
    const auto tdrot = numbers_in(table, {"tdrot"});
    const auto tilt = numbers_in(table, {"tilt"});
    const auto narot = numbers_in(table, {"narot"});
    for (std::size_t i = 0; i < picks.size(); ++i)
      turns.push_back(Quaternion::from_relion(narot[i] - 90, tilt[i], tdrot[i] + 90));
  }
  const auto scores = numbers_in(table, {"rlnautopickfigureofmerit", "rlnlccmax", "score"});
  for (std::size_t i = 0; i < picks.size(); ++i) {
    const auto [rot, tilt, psi] =
        turns.empty() ? std::array{no_angle, no_angle, no_angle} : relion_angles(turns[i].matrix());
    picks[i] = {picks[i].x, picks[i].y, picks[i].z, rot, tilt, psi, scores.empty() ? 0 : scores[i]};
  }
}

PickFile read_json_file(std::string_view text, const PickSpace& space) {
  PickFile file = read_json_picks(text, space.tomogram);
  if (const std::string run = file.document["run_name"].string_or(""); !run.empty()) {
    Table names{.columns = {"tomogram"}, .rows = {Row{run}}};
    keep_tomogram(names, space);
  }
  return file;
}

}  // namespace

PickFile read_pick_file(const Path& path, const PickSpace& space, bool with_angles) {
  return naming(path.native(), [&] {
    const std::string text = read_saved_text(path);
    const std::string ending = to_lower(path.extension().native());
    // Only an ndjson file is empty when it has no picks.
    if (ending == ".json" && trim(text).empty()) fail(ErrorKind::corrupt, "it is empty.");
    if (is_json_picks(text) ||
        ((ending == ".json" || ending == ".ndjson") && !is_star(text) && !text.starts_with("x\t")))
      return read_json_file(text, space);
    const PickKind kind = is_star(text)      ? PickKind::star
                          : ending == ".tbl" ? PickKind::dynamo
                                             : PickKind::columns;
    Table table = kind == PickKind::dynamo    ? read_dynamo(text)
                  : kind == PickKind::columns ? read_columns(text)
                                              : Table{};
    PickFile file{.kind = kind};
    Table optics;
    for (Table& block : kind == PickKind::star ? read_star(text) : std::vector<Table>()) {
      if (block.find_any({"rlncenteredcoordinatexangst", "rlncoordinatex"})) {
        if (table.columns.empty()) table = std::move(block);
        continue;
      }
      if (to_lower(block.name) == "optics") optics = block;
      file.blocks.push_back(std::move(block));
    }
    if (table.columns.empty())
      fail(ErrorKind::corrupt, "the STAR file has no table with coordinates of particles.");
    check_cells(std::ssize(table.rows), std::ssize(table.columns), std::ssize(text));
    for (std::size_t row = 0; row < table.rows.size(); ++row) {
      if (table.rows[row].size() < table.columns.size() && kind != PickKind::columns)
        fail(ErrorKind::corrupt, "pick {} has {} values for {} columns.", row + 1,
             table.rows[row].size(), table.columns.size());
      // A Dynamo table has more columns than those that are read.
      if (kind != PickKind::dynamo) table.rows[row].resize(table.columns.size());
    }
    keep_tomogram(table, space);
    if (kind == PickKind::dynamo && space.number) keep_number(table, *space.number);
    file.picks.resize(table.rows.size());
    read_positions(table, optics, kind, space, file.picks);
    if (with_angles) read_angles(table, kind, file.picks);
    file.frames = turns_in(table, "rlntomosubtomogram");
    file.table = std::move(table);
    return file;
  });
}

}  // namespace voxmill::matching

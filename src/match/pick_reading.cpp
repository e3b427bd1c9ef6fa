#include "match/pick_reading.h"

#include <set>

#include "base/csv.h"
#include "base/error.h"
#include "base/unicode.h"
#include "volume/units.h"

namespace voxmill {
namespace {

using Row = std::vector<std::string>;

struct Table {
  Row columns;  ///< In lower case.
  std::vector<Row> rows;

  std::optional<std::size_t> find(const std::string& name) const {
    const auto found = std::ranges::find(columns, name);
    return found == columns.end() ? std::nullopt : std::optional(found - columns.begin());
  }
};

/// Between blanks, or in quotes; up to a comment.
Row words_of(std::string_view line) {
  Row words;
  for (line = trim(line); !line.empty() && line[0] != '#';) {
    const bool quoted = line[0] == '"' || line[0] == '\'';
    const std::size_t end =
        std::min(quoted ? line.find(line[0], 1) : line.find_first_of(" \t"), line.size());
    words.emplace_back(line.substr(0, end).substr(quoted ? 1 : 0));
    line = trim(line.substr(std::min(end + 1, line.size())));
  }
  return words;
}

/// The first loop that has coordinates.
Table read_star(std::string_view text) {
  Table table;
  const auto has_positions = [&] {
    return table.find("rlncenteredcoordinatexangst") || table.find("rlncoordinatex");
  };
  for (const std::string_view line : split(text, '\n')) {
    Row words = words_of(line);
    if (words.empty()) continue;
    const std::string first = to_lower(trim(line));
    if (first.starts_with("data_") || first.starts_with("loop_")) {
      if (has_positions()) break;
      table = {};
    } else if (first.starts_with('_')) {
      table.columns.push_back(to_lower(words[0].substr(1)));
    } else {
      table.rows.push_back(std::move(words));
    }
  }
  if (!has_positions())
    fail(ErrorKind::corrupt, "the STAR file has no table with coordinates of particles.");
  return table;
}

Table read_dynamo(std::string_view text) {
  Table table{Row(23), {}};
  table.columns.insert(table.columns.end(), {"x", "y", "z"});
  for (const std::string_view line : split(text, '\n')) {
    if (Row words = words_of(line); !words.empty()) table.rows.push_back(std::move(words));
  }
  return table;
}

/// Lines above the header are passed over.
Table read_columns(std::string_view text) {
  for (const char separator : {'\t', ';', ','}) {
    Table table;
    CsvReader reader(text, separator);
    for (std::vector<CsvCell> cells;
         (table.find("x") || reader.line() < 20) && reader.next(cells);) {
      Row row;
      for (const CsvCell& cell : cells) row.push_back(to_lower(trim(cell.text)));
      if (table.find("x") && table.find("y")) {
        table.rows.push_back(std::move(row));
      } else {
        table.columns = std::move(row);
      }
    }
    if (table.find("x") && table.find("y")) return table;
  }
  fail(ErrorKind::corrupt, "this is no STAR file or Dynamo table, and it has no columns x and y.");
}

void keep_tomogram(Table& table, std::string_view name) {
  const auto column = table.find(table.find("rlntomoname") ? "rlntomoname" : "rlnmicrographname");
  if (!column) return;
  const auto name_in = [&](const Row& row) {
    const std::string own = Path(row.at(*column)).filename();
    return own.starts_with(std::string(name) + ".") ? std::string(name) : own;
  };
  std::set<std::string> names;
  for (const Row& row : table.rows) names.insert(name_in(row));
  if (names.size() <= 1) return;
  std::erase_if(table.rows, [&](const Row& row) { return name_in(row) != name; });
  if (table.rows.empty())
    fail(ErrorKind::mismatch, "it has picks of {} tomograms, such as {}, but none of {}.",
         names.size(), *names.begin(), name);
}

double number_in(std::string text, std::size_t row) {
  const bool grouped = std::ranges::count(text, ',') + std::ranges::count(text, '.') > 1;
  const std::string given = text;
  std::ranges::replace(text, ',', '.');
  const auto value = grouped ? std::nullopt : to_real(text);
  if (!value || !std::isfinite(*value))
    fail(ErrorKind::corrupt, "pick {} has '{}' for a coordinate.", row + 1, given);
  return *value;
}

}  // namespace

std::vector<std::array<double, 3>> read_pick_positions(const Path& path, const Info& tomogram,
                                                       std::string_view name) {
  return naming(path.native(), [&] {
    std::string text = decode_text(File::open(path).read_start(gibibyte));
    if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
    const bool star = to_lower(text).find("loop_") != std::string::npos;
    const bool dynamo = !star && to_lower(path.extension().native()) == ".tbl";
    Table table = star ? read_star(text) : dynamo ? read_dynamo(text) : read_columns(text);
    for (std::size_t row = 0; row < table.rows.size(); ++row) {
      if (table.rows[row].size() < table.columns.size() && (star || dynamo))
        fail(ErrorKind::corrupt, "pick {} has {} values for {} columns.", row + 1,
             table.rows[row].size(), table.columns.size());
      table.rows[row].resize(table.columns.size());
    }
    keep_tomogram(table, name);

    const bool centred = table.find("rlncenteredcoordinatexangst").has_value();
    std::vector<std::array<double, 3>> picks(table.rows.size());
    for (const int axis : spatial_axes) {
      const std::string own = fmt::format("{}{}{}",
                                          centred ? "rlncenteredcoordinate"
                                          : star  ? "rlncoordinate"
                                                  : "",
                                          axis_names[axis], centred ? "angst" : "");
      const auto column = table.find(own);
      if (tomogram.shape[axis] == 1) continue;
      if (!column) fail(ErrorKind::corrupt, "the picks have no coordinate {}.", axis_names[axis]);
      const auto ratio = length_ratio(tomogram.axes[axis].unit, "angstrom");
      if (centred && !ratio)
        fail(ErrorKind::mismatch,
             "the picks are in angstroms, and the volume has no voxel size. Pass --voxel-size and "
             "--unit.");
      for (std::size_t row = 0; row < picks.size(); ++row) {
        const double value = number_in(table.rows[row][*column], row);
        picks[row].at(axis - axis_z) =
            centred ? value / (tomogram.axes[axis].scale * ratio.value_or(1)) +
                          static_cast<double>(tomogram.shape[axis]) / 2
                    : value - (dynamo ? 1 : 0);
      }
    }
    // Warp counts in fractions of the volume.
    const auto is_fraction = [](const auto& pick) { return std::ranges::max(pick) <= 1; };
    if (star && !centred && std::ranges::all_of(picks, is_fraction)) {
      for (auto& pick : picks) {
        for (const int axis : spatial_axes)
          pick.at(axis - axis_z) *= static_cast<double>(tomogram.shape[axis]);
      }
    }
    return picks;
  });
}

}  // namespace voxmill

#include "tasks/match/filters/lens_settings.h"

#include "base/error.h"

namespace voxmill::matching {
namespace {

/// A job's list of tilt series has a line for each. Larger files beside it hold particles.
constexpr Index most_list_bytes = 16 * mebibyte;

/// Programs write 0 for a voltage that they do not know.
std::optional<double> known_voltage(std::optional<double> voltage) {
  return voltage == 0.0 ? std::nullopt : voltage;
}

std::string cell_of(const Table& table, const Row& row, const std::string& name) {
  const auto column = table.find(name);
  return column && *column < row.size() ? row[*column] : "";
}

LensSettings lens_in_row(const Path& path, const Table& table, const Row& row) {
  return {known_voltage(saved_number(cell_of(table, row, "rlnvoltage"))),
          saved_number(cell_of(table, row, "rlnsphericalaberration")),
          saved_number(cell_of(table, row, "rlnamplitudecontrast")), path.native()};
}

/// RELION keeps each tilt series in JOB/tilt_series, and lists them in a STAR file in JOB, whose
/// name depends on the kind of job.
LensSettings lens_in_job(const Path& series) {
  const Path folder = std::filesystem::absolute(series).lexically_normal().parent_path();
  const bool is_in_job = folder.filename() == "tilt_series";
  const Path job = is_in_job ? folder.parent_path() : folder;
  std::vector<std::string> names =
      is_in_job ? list_folder(job) : std::vector<std::string>{"tomograms.star"};
  std::ranges::sort(names);
  for (const std::string& name : names) {
    const Path path = job / name;
    if (!name.ends_with(".star") || name.starts_with('.') || !is_file(path) ||
        File::open(path).size() > most_list_bytes)
      continue;
    const std::string text = naming(path.native(), [&] { return read_saved_text(path); });
    for (const Table& table : read_star(text)) {
      if (!table.find("rlntomotiltseriesstarfile")) continue;
      for (const Row& row : table.rows) {
        if (Path(cell_of(table, row, "rlntomotiltseriesstarfile")).filename() == series.filename())
          return lens_in_row(path, table, row);
      }
    }
  }
  return {};
}

}  // namespace

LensSettings lens_in_mdoc(const Path& path, std::string_view text) {
  for (const std::string_view line : split(text, '\n')) {
    const std::size_t sign = line.find('=');
    if (sign == std::string_view::npos || to_lower(trim(line.substr(0, sign))) != "voltage")
      continue;
    const auto voltage = saved_number(line.substr(sign + 1));
    if (!voltage) fail(ErrorKind::corrupt, "it has no number for Voltage, which is in kV.");
    if (known_voltage(voltage)) return {.voltage = voltage, .file = path.native()};
  }
  return {};
}

LensSettings lens_in_comments(const Path& path, std::string_view text) {
  const std::string start = to_lower(text.substr(0, 8 * kibibyte));
  const auto after = [&](std::string_view label) -> std::optional<double> {
    const std::size_t at = start.find(label);
    if (at == std::string::npos) return std::nullopt;
    const std::string_view rest = trim(std::string_view(start).substr(at + label.size()));
    return saved_number(rest.substr(0, rest.find_first_of(" \t\n;")));
  };
  return {known_voltage(after("acceleration voltage:")), after("spherical aberration:"),
          after("amplitude contrast:"), path.native()};
}

LensSettings lens_in_star(const Path& path, const Table& tilts, const std::vector<Table>& tables) {
  if (tilts.rows.empty()) return {};
  if (tilts.find("rlnvoltage")) return lens_in_row(path, tilts, tilts.rows[0]);
  const std::string group = cell_of(tilts, tilts.rows[0], "rlnopticsgroup");
  for (const Table& table : tables) {
    if (!table.find("rlnvoltage")) continue;
    for (const Row& row : table.rows) {
      if (table.rows.size() == 1 ||
          (!group.empty() && cell_of(table, row, "rlnopticsgroup") == group) ||
          (!tilts.name.empty() && cell_of(table, row, "rlntomoname") == tilts.name))
        return lens_in_row(path, table, row);
    }
  }
  return lens_in_job(path);
}

}  // namespace voxmill::matching

#include "tasks/match/filters/tilt_files.h"

#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "base/error.h"
#include "tasks/match/projects/relion_project.h"
#include "tasks/match/projects/warp_files.h"
#include "tasks/match/rotations/quaternion.h"
#include "text/numbers.h"
#include "text/star.h"

namespace voxmill::matching {
namespace {

using Rows = std::vector<std::vector<double>>;

constexpr Index most_bytes = 64 * mebibyte;
/// This limits the views that an IMOD file names times its rows, and so the time to read it.
constexpr double most_views = 1e7;

std::vector<double> column_of(const Rows& rows, std::size_t column) {
  std::vector<double> values;
  for (const std::vector<double>& row : rows) {
    if (row.size() <= column)
      fail(ErrorKind::corrupt, "row {} has only {}. Is the file cut short?", values.size() + 1,
           counted(std::ssize(row), "value"));
    values.push_back(row[column]);
  }
  return values;
}

/// Whether the first column only numbers the rows, of which some may have been removed.
bool is_numbered(const Rows& rows) {
  double last = -1;
  for (const std::vector<double>& row : rows) {
    if (row.size() < 2 || row[0] <= last || row[0] != std::round(row[0])) return false;
    last = row[0];
  }
  return rows.size() > 1 && last < 1.5 * static_cast<double>(rows.size());
}

std::vector<double> plain_list(const Rows& rows) {
  std::vector<double> values =
      rows.size() == 1 ? rows[0] : column_of(rows, is_numbered(rows) ? 1 : 0);
  // Some programs write the count first.
  if (values.size() > 10 && values[0] == static_cast<double>(values.size() - 1) && values[1] < 0 &&
      values[2] < 0 && std::ranges::is_sorted(std::span(values).subspan(1)))
    values.erase(values.begin());
  return values;
}

std::array<std::vector<double>*, 6> lists_of(TiltFile& file) {
  return {&file.angles,      &file.dose,         &file.defocus,
          &file.phase_shift, &file.tilts_before, &file.x_tilts};
}

void sort_by_angle(TiltFile& file) {
  const std::vector<std::size_t> order = order_of_values(file.angles);
  for (std::vector<double>* const list : lists_of(file)) {
    const std::vector<double> old = *list;
    for (std::size_t i = 0; i < old.size() && !order.empty(); ++i) (*list)[i] = old[order[i]];
  }
  file.goes_by_angle = true;
}

/// Turns a time such as "30-Nov-15 15:21:38" into text that sorts by time. Anything else gives an
/// empty text.
std::string sortable_time(const std::string& text) {
  const Row words = words_of(text);
  const auto date = words.size() == 2 ? split(words[0], '-') : std::vector<std::string_view>();
  if (date.size() != 3 || date[1].size() != 3) return {};
  const std::size_t month =
      std::string_view("janfebmaraprmayjunjulaugsepoctnovdec").find(to_lower(date[1]));
  if (month == std::string_view::npos) return {};
  return fmt::format("{:0>4}{:02}{:0>2}{:0>8}", date[2], month, date[0], words[1]);
}

TiltFile read_mdoc(const Path& path, std::string_view text) {
  using Section = std::map<std::string, std::string>;
  std::vector<Section> sections;
  bool inside = false;
  for (std::string_view line : split(text, '\n')) {
    line = trim(line);
    const std::size_t sign = line.find('=');
    if (line.starts_with('[')) {
      inside = to_lower(line).starts_with("[zvalue");
      if (inside) sections.emplace_back();
    } else if (inside && sign != std::string_view::npos) {
      sections.back()[to_lower(trim(line.substr(0, sign)))] = trim(line.substr(sign + 1));
    }
  }
  // Tools that sort a stack by angle sort its sections too.
  const auto time_of = [](const Section& section) {
    return section.contains("datetime") ? sortable_time(section.at("datetime")) : "";
  };
  if (std::ranges::count(sections, "", time_of) == 0)
    std::ranges::stable_sort(sections, {}, time_of);
  TiltFile file{.kind = "an mdoc", .lens = lens_in_mdoc(path, text)};
  double dose = 0;
  for (const Section& section : sections) {
    const auto number = [&](const std::string& key, std::optional<double> otherwise) {
      const auto found = section.find(to_lower(key));
      const auto value = found == section.end() ? otherwise : saved_number(found->second);
      if (!value)
        fail(ErrorKind::corrupt, "section {} has no number for {}.", file.tilts_before.size(), key);
      return *value;
    };
    file.angles.push_back(number("TiltAngle", std::nullopt));
    dose = std::max(dose, number("PriorRecordDose", 0));
    file.dose.push_back(dose);
    dose += number("ExposureDose", 0);
    file.tilts_before.push_back(static_cast<double>(file.tilts_before.size()));
  }
  if (dose == 0) file.dose.clear();
  sort_by_angle(file);
  return file;
}

TiltFile read_relion(const Path& path, std::string_view text) {
  const std::vector<Table> tables = read_star(text);
  for (const Table& table : tables) {
    if (table.find("wrpangletilt")) return read_tomostar(table);
  }
  const auto has_tilts = [](const Table& table) {
    return table
        .find_any({"rlntomoytilt", "rlntomonominalstagetiltangle", "rlndefocusu",
                   "rlnmicrographpreexposure"})
        .has_value();
  };
  if (const auto count = std::ranges::count_if(tables, has_tilts); count > 1)
    fail(
        ErrorKind::mismatch,
        "it holds {} tilt series, each in a block of its own. Save each in a file, and pass those, "
        "as in '{{name}}.star'.",
        count);
  const auto found = std::ranges::find_if(tables, has_tilts);
  const Table none;
  const Table& table = found == tables.end() ? none : *found;
  if (table.columns.empty() &&
      to_lower(text).find("_rlntomotiltseriesstarfile") != std::string::npos)
    fail(ErrorKind::mismatch,
         "it lists tomograms, and not their tilts. Pass the file that its column "
         "rlnTomoTiltSeriesStarFile names, such as 'tilt_series/{{name}}.star'.");
  const auto numbers = [&](std::initializer_list<std::string> names) {
    return star_numbers(table, names);
  };
  TiltFile file{.kind = "RELION's STAR",
                .angles = numbers({"rlntomoytilt", "rlntomonominalstagetiltangle"}),
                .dose = numbers({"rlnmicrographpreexposure"}),
                .defocus = numbers({"rlndefocusu"}),
                .phase_shift = numbers({"rlnphaseshift"}),
                .defocus_unit = 1e4,
                .lens = lens_in_star(path, table, tables),
                .x_tilts = numbers({"rlntomoxtilt"}),
                .is_phase_flipped = job_corrected_ctf(path)};
  const std::vector<double> other = numbers({"rlndefocusv", "rlndefocusu"});
  for (std::size_t i = 0; i < file.defocus.size(); ++i)
    file.defocus[i] = (file.defocus[i] + other[i]) / 2e4;
  if (!file.angles.empty()) sort_by_angle(file);
  return file;
}

/// The table has only the tilts that were aligned. Comments such as "# DarkFrame = 0 1 -60.00" name
/// the others, first by their place in the stack, which is sorted by angle.
TiltFile read_aretomo(std::string_view text) {
  const std::string global = to_lower(text.substr(0, to_lower(text).find("local alignment")));
  TiltFile file{.kind = "AreTomo's alignment",
                .angles = column_of(read_numbers(text.substr(0, global.size())), 9),
                .is_aretomo = true};
  std::set<std::size_t> darks;
  for (const std::string_view line : split(global, '\n')) {
    const std::size_t sign = line.find('=');
    if (sign == std::string_view::npos ||
        line.substr(0, sign).find("darkframe") == std::string_view::npos)
      continue;
    const Row words = words_of(line.substr(sign + 1));
    const Index place = words.empty() ? -1 : to_integer(words[0]).value_or(-1);
    if (place < 0) fail(ErrorKind::corrupt, "one of its lines DarkFrame names no frame.");
    darks.insert(static_cast<std::size_t>(place));
  }
  // If rows have been removed by hand, the places no longer tell which values to skip.
  if (darks.empty() || *darks.rbegin() >= file.angles.size() + darks.size()) return file;
  for (const std::size_t place : darks) file.unused.push_back({place, place});
  return file;
}

/// A row of AreTomo3's NAME_TLT.txt has the angle, the place in the order of taking, and the dose
/// of that tilt alone.
TiltFile read_aretomo_doses(const Rows& rows) {
  TiltFile file{
      .kind = "AreTomo3's list of tilts", .goes_by_angle = true, .angles = column_of(rows, 0)};
  const std::vector<double> own = column_of(rows, 2);
  file.dose.resize(rows.size());
  file.tilts_before.resize(rows.size());
  double dose = 0;
  double taken = 0;
  for (const std::size_t i : order_of_values(column_of(rows, 1))) {
    file.dose[i] = std::exchange(dose, dose + own[i]);
    file.tilts_before[i] = taken++;
  }
  if (dose == 0) file.dose.clear();
  return file;
}

/// A row is for a range of views: the first and the last, their angles, and the defocus in
/// nanometers. From version 3 on, a line of flags says what else the rows have.
TiltFile read_imod(Rows rows) {
  int flags = 0;
  if (rows[0].size() == 6 && rows[0][5] >= 3) {
    flags = static_cast<int>(std::clamp(rows[0][0], 0.0, 255.0));
    rows.erase(rows.begin());
  }
  const bool astigmatic = (flags & 1) != 0;
  const std::vector<double> last = column_of(rows, 1);
  const std::vector<double> first_axis = column_of(rows, 4);
  const std::vector<double> second_axis = column_of(rows, astigmatic ? 5 : 4);
  const auto phases =
      (flags & 4) != 0 ? column_of(rows, astigmatic ? 7 : 5) : std::vector<double>();
  TiltFile file{.kind = "IMOD's, in nanometers", .defocus_unit = 1e3};
  if (rows.empty()) return file;
  const double views = rows.size() == 1 ? 1 : std::ranges::max(last);
  if (views * static_cast<double>(rows.size()) > most_views)
    fail(ErrorKind::corrupt,
         "it looks like IMOD's defocus file, but names view {}. With its rows, those up to {:.0f} "
         "are read.",
         views, most_views / static_cast<double>(rows.size()));
  for (int view = 1; view <= views; ++view) {
    const auto off = [view](const auto& row) { return std::abs(row[0] + row[1] - 2 * view); };
    const auto i = std::ranges::min_element(rows, {}, off) - rows.begin();
    // A second axis of 0 marks a view whose astigmatism was not fitted.
    file.defocus.push_back((first_axis[i] + (second_axis[i] != 0 ? second_axis : first_axis)[i]) /
                           2e3);
    if (!phases.empty()) file.phase_shift.push_back(phases[i] / ((flags & 8) != 0 ? degree : 1));
  }
  return file;
}

TiltFile read_defocus(const Rows& rows) {
  const std::vector<double>& first = rows[0];
  const auto is_whole = [](double value) { return value == std::round(value); };
  if (first.size() >= 7 && is_whole(first[0]) && (rows.size() > 1 || first[1] > 100)) {
    TiltFile file{.kind = "CTFFIND's, in angstroms", .defocus_unit = 1e4};
    column_of(rows, 6);
    for (const std::vector<double>& row : rows) {
      file.defocus.push_back((row[1] + row[2]) / 2e4);
      file.phase_shift.push_back(row[4] / degree);
    }
    return file;
  }
  if ((first.size() == 5 || first.size() == 6) && is_whole(first[0]) && is_whole(first[1]) &&
      (rows.size() > 1 || first[4] > 100))
    return read_imod(rows);
  if (rows.size() > 1 && first.size() > (is_numbered(rows) ? 2 : 1))
    fail(ErrorKind::corrupt,
         "it has {} columns, and is not IMOD's or CTFFIND's. Give one defocus on each line, in "
         "micrometers.",
         first.size());
  return {.kind = "a list, in micrometers", .defocus = plain_list(rows)};
}

/// Returns the names by which a table's header may mark the column of a value.
std::vector<std::string_view> column_names(TiltValue value) {
  if (value == TiltValue::defocus) return {"defocus"};
  if (value == TiltValue::dose) return {"dose", "accumulateddose", "totaldose", "preexposure"};
  return {"tilt", "tilts", "angle", "angles", "tiltangle", "tiltangles"};
}

}  // namespace

std::vector<std::size_t> order_of_values(const std::vector<double>& values) {
  std::vector<std::size_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return values[i]; });
  return order;
}

void drop_unused(TiltFile& file, std::size_t count, const std::vector<UnusedTilt>& unused,
                 bool by_angle) {
  if (by_angle && file.angles.size() != count) return;
  const std::vector<std::size_t> order = order_of_values(file.angles);
  std::vector<bool> is_used(count, true);
  for (const UnusedTilt& tilt : unused)
    is_used.at(by_angle ? order.at(tilt.by_angle) : tilt.in_file) = false;
  for (std::vector<double>* const list : lists_of(file)) {
    if (list->size() != count) continue;
    const std::vector<double> all = std::exchange(*list, {});
    for (std::size_t i = 0; i < count; ++i) {
      if (is_used[i]) list->push_back(all[i]);
    }
  }
}

std::vector<double> star_numbers(const Table& table, std::initializer_list<std::string> names) {
  const auto column = table.find_any(names);
  std::vector<double> values;
  for (std::size_t row = 0; column && row < table.rows.size(); ++row) {
    const auto value = table.rows[row].size() == table.columns.size()
                           ? saved_number(table.rows[row][*column])
                           : std::nullopt;
    if (!value)
      fail(ErrorKind::corrupt, "row {} has no number for {}.", row + 1, table.columns[*column]);
    values.push_back(*value);
  }
  return values;
}

TiltFile read_tilt_file(const Path& path, TiltValue wanted) {
  return naming(path.native(), [&]() -> TiltFile {
    if (is_file(path) && File::open(path).size() > most_bytes)
      fail(ErrorKind::mismatch,
           "it is too large to be a list of tilts, at more than {}. Is it the tilt series?",
           format_bytes(most_bytes));
    const std::string text = read_saved_text(path);
    const std::string lower = to_lower(text);
    if (lower.find("<tiltseries") != std::string::npos || trim(lower).starts_with("<?xml"))
      return read_warp_xml(path, text);
    if (lower.find("[zvalue") != std::string::npos) return read_mdoc(path, text);
    if (is_star(text)) return read_relion(path, text);
    if (lower.find("aretomo alignment") != std::string::npos ||
        to_lower(path.extension().native()) == ".aln")
      return read_aretomo(text);
    const Rows rows = read_numbers(text, column_names(wanted));
    if (wanted == TiltValue::defocus) {
      TiltFile file = read_defocus(rows);
      file.lens = lens_in_comments(path, text);
      file.is_aretomo = lower.find("dfhand") != std::string::npos;
      return file;
    }
    if (wanted == TiltValue::dose && path.native().ends_with("_TLT.txt") && rows[0].size() == 3)
      return read_aretomo_doses(rows);
    if (wanted == TiltValue::dose) return {.dose = plain_list(rows)};
    return {.angles = plain_list(rows)};
  });
}

}  // namespace voxmill::matching

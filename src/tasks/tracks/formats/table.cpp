#include "tasks/tracks/formats/table.h"

#include <charconv>
#include <map>

#include "base/error.h"
#include "tasks/tracks/limits.h"
#include "text/unicode.h"

namespace voxmill::tracks {
namespace {

/// A name, and its unit as in "x (um)" or "x_um".
std::pair<std::string_view, std::string_view> split_unit(std::string_view name) {
  if (const std::size_t open = name.find_first_of("([", 1); open != std::string_view::npos) {
    return {name.substr(0, open),
            trim(name.substr(open + 1, name.find_first_of(")]", open) - open - 1))};
  }
  for (const std::string_view unit : {"_um", "_nm", "_mm", "_px"}) {
    if (name.ends_with(unit)) return {name.substr(0, name.size() - unit.size()), unit.substr(1)};
  }
  return {name, {}};
}

/// Without marks between thousands, where they can be nothing else: 1,234.5, 1.234.567, 1 234.
std::string ungrouped(std::string text) {
  for (const std::string_view mark : {",", ".", " ", "'", "\u00A0", "\u202F"}) {
    const std::size_t first = text.find_first_not_of("+-0123456789");
    if (first == 0 || first > 4) break;
    std::string digits = text.substr(0, first);
    std::string_view rest = std::string_view(text).substr(first);
    int groups = 0;
    for (; rest.starts_with(mark) && std::min(rest.find_first_not_of("0123456789", mark.size()),
                                              rest.size()) == mark.size() + 3;
         ++groups) {
      digits += rest.substr(mark.size(), 3);
      rest.remove_prefix(mark.size() + 3);
    }
    const bool decimals =
        !rest.empty() && (rest[0] == ',' || rest[0] == '.') && !rest.starts_with(mark);
    if (groups > 0 && (decimals || (rest.empty() && (groups > 1 || (mark != "," && mark != ".")))))
      return digits + std::string(rest);
  }
  return text;
}

/// With its comma as a point, and with the signs that C knows.
std::string plain_form(std::string_view cell) {
  std::string text = ungrouped(std::string(trim(cell)));
  if (text.starts_with("\u2212")) text.replace(0, 3, "-");
  if (text.starts_with('+')) text.erase(0, 1);
  std::ranges::replace(text, ',', '.');
  return text;
}

/// Like 1,234 or 12.500, whose mark may as well group thousands.
bool could_be_grouped(std::string_view plain) {
  if (plain.starts_with('-')) plain.remove_prefix(1);
  const std::size_t mark = plain.find('.');
  return mark >= 1 && mark <= 3 && plain.size() == mark + 4 && plain[0] != '0' &&
         plain.find_first_not_of("0123456789.") == std::string_view::npos;
}

}  // namespace

Table::Table(const Path& path, const std::function<bool(const Table&)>& is_header,
             std::string_view expected) {
  // A volume that is given by mistake is not read to its end.
  const std::string start = decode_text(File::open(path).read_start(256));
  if (start.starts_with("PK\3\4"))
    fail(ErrorKind::unsupported, "this is a workbook or an archive. Save the table as CSV.");
  const std::string text = start.find('\0') == std::string::npos ? read_whole_text(path) : "";
  if (!find_header(text, is_header)) fail(ErrorKind::unsupported, "{}", expected);
  check_cells(rows(), std::ssize(names_), std::ssize(text));
  for (const CsvCell& own : cells_) {
    const std::size_t mark = own.text.find_last_of(",.");
    const bool known =
        mark == std::string::npos || (own.text[mark] == ',' ? decimal_commas_ : decimal_points_);
    if (known || plain_form(own.text).find('.') == std::string::npos ||
        !to_real(plain_form(own.text)) || could_be_grouped(plain_form(own.text)))
      continue;
    (own.text[mark] == ',' ? decimal_commas_ : decimal_points_) = true;
  }
}

bool Table::find_header(std::string_view text, const std::function<bool(const Table&)>& is_header) {
  constexpr Index most_titles = 100;
  std::map<char, Index> tried;  // the last line, as the reader passes over empty ones
  // Titles are taken a line at a time, as a quote in one need not be closed.
  for (Index titles = 0; titles < most_titles && !text.empty(); ++titles) {
    for (const char separator : {',', ';', '\t', '|'}) {
      if (titles < tried[separator]) continue;
      CsvReader reader(text, separator);
      std::vector<CsvCell> row;
      try {
        if (!reader.next(row)) return false;
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::corrupt) throw;
        continue;
      }
      tried[separator] = titles + reader.line();
      names_.clear();
      for (const CsvCell& name : row) names_.emplace_back(unguarded(trim(name.text)));
      if (!is_header(*this)) continue;
      separator_ = separator;
      read_rows(reader, titles);
      return true;
    }
    text.remove_prefix(std::min(text.find_first_of("\r\n"), text.size()));
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
  }
  return false;
}

void Table::read_rows(CsvReader& reader, Index titles) {
  Index more_headers = find({"positionx"}) ? 3 : 0;
  const auto is_number = [](const CsvCell& cell) {
    return to_real(plain_form(cell.text)).has_value();
  };
  for (std::vector<CsvCell> row; reader.next(row);) {
    const Index line = titles + reader.line();
    if (row[0].text.starts_with('#') && !row[0].quoted && row.size() < names_.size()) continue;
    // TrackMate has two more rows of names, and one of units.
    if (lines_.empty() && more_headers > 0 && std::ranges::none_of(row, is_number)) {
      --more_headers;
      units_ = row;
      continue;
    }
    while (row.size() > names_.size() && row.back().text.empty()) row.pop_back();
    if (row.size() > names_.size())
      fail(ErrorKind::corrupt, "line {}: it has {} fields, and the header has {}.", line,
           row.size(), names_.size());
    std::ranges::move(row, std::back_inserter(cells_));
    starts_.push_back(cells_.size());
    lines_.push_back(line);
  }
}

std::optional<std::size_t> Table::find(std::initializer_list<std::string_view> wanted) const {
  for (const std::string_view key : wanted) {
    const auto found = std::ranges::find(names_, key, key_of);
    if (found == names_.end()) continue;
    const auto second = std::ranges::find(found + 1, names_.end(), key, key_of);
    if (second != names_.end() && rows() > 0)
      fail(ErrorKind::corrupt, "the header has both '{}' and '{}'. Rename one.", *found, *second);
    return found - names_.begin();
  }
  return std::nullopt;
}

std::string Table::key_of(std::string_view name) {
  std::string key = to_lower(split_unit(name).first);
  std::erase_if(key, [](unsigned char c) { return c < 128 && std::isalnum(c) == 0; });
  return key;
}

std::string Table::unit(std::size_t column) const {
  return std::string(column < units_.size() ? split_unit(" " + units_[column].text).second
                                            : split_unit(names_[column]).second);
}

bool Table::is_blank(Index row, std::size_t column) const {
  const std::string_view text = trim(cell(row, column).text);
  if (text.size() > 4) return false;
  const std::string lower = to_lower(text);
  return lower.empty() || lower == "na" || lower == "n/a" || lower == "#n/a" || lower == "none" ||
         lower == "null" || lower == "<na>";
}

void Table::refuse(Index row, std::size_t column, std::string_view cause) const {
  fail(ErrorKind::corrupt, "line {}: the {} '{}' {}.", line(row), names_[column],
       cell(row, column).text.substr(0, 60), cause);
}

std::optional<std::string> Table::as_number(Index row, std::size_t column) const {
  const std::string& text = cell(row, column).text;
  std::string plain = plain_form(text);
  if (!to_real(plain)) return std::nullopt;
  if (could_be_grouped(plain)) {
    const bool comma = text.find(',') != std::string::npos;
    const bool own_known = comma ? decimal_commas_ : decimal_points_;
    const bool other_known = comma ? decimal_points_ : decimal_commas_;
    if (!own_known && (other_known || (comma && separator_ != ';')))
      refuse(row, column,
             "could have a decimal mark or one for thousands. Save the table without the latter, "
             "and with decimal points");
  }
  return plain;
}

std::string Table::number(Index row, std::size_t column) const {
  const auto plain = as_number(row, column);
  if (!plain || !std::isfinite(to_real(*plain).value_or(0))) refuse(row, column, "is not a number");
  return *plain;
}

Index Table::id(Index row, std::size_t column, std::string_view text) const {
  std::string plain = plain_form(text);
  // Programs write 12.0 for the whole numbers of a column with gaps.
  const std::size_t mark = plain.find('.');
  if (mark != std::string::npos && plain.find_first_not_of('0', mark + 1) == std::string::npos &&
      !could_be_grouped(plain))
    plain.resize(mark);
  if (const auto value = to_integer(plain)) return *value;
  std::uint64_t large = 0;
  const auto parsed = std::from_chars(plain.data(), plain.data() + plain.size(), large);
  if (parsed.ec != std::errc() || parsed.ptr != plain.data() + plain.size())
    refuse(row, column, "is not a whole number in plain digits");
  return static_cast<Index>(large);
}

Property Table::property(std::string name, std::size_t column, std::size_t plain) const {
  PropertyBuilder builder(std::move(name));
  bool numeric = true;
  for (Index row = 0; row < rows() && numeric; ++row) {
    const CsvCell& own = cell(row, column);
    const bool marked =
        own.quoted && !cell(row, plain).quoted && own.text.find(',') == std::string::npos;
    const bool padded = own.text.size() > 1 && own.text[0] == '0' &&
                        std::isdigit(static_cast<unsigned char>(own.text[1])) != 0;
    numeric = !marked && !padded && (is_blank(row, column) || to_real(plain_form(own.text)));
  }
  for (Index row = 0; row < rows(); ++row) {
    const CsvCell& own = cell(row, column);
    if (numeric && !is_blank(row, column)) builder.set(row, as_number(row, column).value_or(""));
    if (!numeric && (!own.text.empty() || (own.quoted && !cell(row, plain).quoted)))
      builder.set(row, std::string(unguarded(own.text)));
  }
  return numeric ? builder.numbers_or_text(rows()) : builder.text(rows());
}

}  // namespace voxmill::tracks

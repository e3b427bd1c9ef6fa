#include "text/numbers.h"

#include <cmath>

#include "base/error.h"
#include "text/csv_table.h"

namespace voxmill {
namespace {

/// Removes marks between thousands where they can be nothing else: 1,234.5, 1.234.567, 1 234.
std::string ungrouped(std::string text) {
  for (const std::string_view mark : {",", ".", " ", "'"}) {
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

/// Whether a line that does not start as a number is still more likely a row than a header: a digit
/// comes before any letter, it starts with a word for a missing value, or it is a negative number
/// after one word.
bool is_damaged_row(std::string_view line) {
  const std::string lower = to_lower(line);
  const std::size_t letter = lower.find_first_of("abcdefghijklmnopqrstuvwxyz");
  if (lower.find_first_of("0123456789") < letter) return true;
  if (letter == std::string::npos) return false;
  const std::size_t start = lower.find_first_not_of("\"'+-");
  const std::string word = lower.substr(start, lower.find_first_of("\"' \t,;", start) - start);
  if (const auto words = words_of(lower);
      words.size() == 2 && saved_number(words[1]).value_or(0) < 0)
    return true;
  return word == "nan" || word == "inf" || word == "infinity" || word == "na" || word == "n/a";
}

/// Whether a line is what a spreadsheet saves for a failed formula, which looks like a comment.
bool is_failed_formula(std::string_view line) {
  return std::ranges::any_of(std::array{"#N/A", "#VALUE!", "#REF!", "#DIV/0!", "#NUM!", "#NAME?"},
                             [&](const char* text) { return line.starts_with(text); });
}

bool starts_as_number(std::string_view line) {
  const std::size_t at = line.find_first_not_of("\"'+-.,; \t");
  return at != std::string_view::npos && line[at] >= '0' && line[at] <= '9';
}

/// Whether a line has a comma that cannot be a decimal one. A decimal comma stands before a digit
/// and is the only mark in its word, or it stands in quotes.
bool has_separating_comma(std::string_view line) {
  bool quoted = false;
  int signs = 0;
  bool has_comma = false;
  for (std::size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    quoted = quoted != (c == '"');
    if (quoted) continue;
    if (c == ' ' || c == '\t' || c == ';') {
      signs = 0;
      has_comma = false;
    }
    if (c != ',' && c != '.') continue;
    has_comma = has_comma || c == ',';
    ++signs;
    const bool before_digit = i + 1 < line.size() && line[i + 1] >= '0' && line[i + 1] <= '9';
    if (has_comma && (signs > 1 || !before_digit || (i > 0 && line[i - 1] == '"'))) return true;
  }
  return false;
}

/// A table has any number of columns and no missing value. A list has one column, and may hold NaN.
enum class NumberLayout : std::uint8_t { table, list };

/// Whether commas separate the columns, and are not decimal marks. One answer holds for all lines.
bool has_comma_columns(std::string_view header, const std::vector<std::string_view>& lines,
                       NumberLayout layout) {
  std::vector<std::optional<Index>> before_comma;
  for (const std::string_view line : lines) {
    if (!starts_as_number(line)) continue;
    if (has_separating_comma(line)) return true;
    const std::size_t comma = line.find(',');
    if (comma == std::string_view::npos) {
      before_comma.emplace_back();
    } else {
      before_comma.push_back(comma == 0 ? -1 : to_integer(trim(line.substr(0, comma))));
    }
  }
  if (before_comma.empty() || std::ranges::count(before_comma, std::optional<Index>()) > 0)
    return false;
  // Each line is like "1,120", which may be one number or two. A header such as "tilt,dose" tells.
  if (header.find(',') != std::string_view::npos && header.find(", ") == std::string_view::npos &&
      header.find_first_of(";\t") == std::string_view::npos)
    return true;
  // So do rows that are numbered. A list would then be refused, so any first number counts there.
  const Index first = before_comma[0].value_or(0);
  const auto skips = [](const auto& a, const auto& b) { return *b <= *a || *b - 1 != *a; };
  return before_comma.size() > 6 && first >= 0 && (first <= 1 || layout == NumberLayout::list) &&
         std::ranges::adjacent_find(before_comma, skips) == before_comma.end();
}

[[noreturn]] void refuse_line(std::size_t index, std::string_view word) {
  fail({ErrorKind::corrupt, "not_a_number"},
       "line {} has '{}' where a number should be. Correct it, or make it a comment with '# '.",
       index + 1, valid_utf8(word.substr(0, 40)));
}

struct NumberLine {
  std::size_t index = 0;  ///< Its place among the lines of the text.
  std::vector<double> numbers;
  bool has_gap = false;  ///< Whether an empty cell comes before one of its numbers.
};

NumberLine read_number_line(std::size_t index, std::string_view text, bool commas,
                            NumberLayout layout) {
  std::string line(text);
  const std::size_t last_digit = line.find_last_of("0123456789");
  std::size_t separators = 0;
  bool quoted = false;
  for (std::size_t i = 0; i < line.size(); ++i) {
    quoted = quoted != (line[i] == '"');
    if (quoted || (line[i] != ';' && line[i] != '\t' && (line[i] != ',' || !commas))) continue;
    line[i] = ' ';
    if (i < last_digit) ++separators;
  }
  const bool is_list = layout == NumberLayout::list;
  std::vector<double> numbers;
  for (const std::string& word : words_of(line)) {
    if (word.empty()) continue;
    const auto value = to_real(plain_number(word));
    if (!value || std::isinf(*value) || (std::isnan(*value) && !is_list)) refuse_line(index, word);
    numbers.push_back(*value);
  }
  if (is_list && numbers.size() > 1)
    fail({ErrorKind::corrupt, "several_columns"},
         "line {} has {} numbers. Put one on each line, with a point for decimals, as in 12.5.",
         index + 1, numbers.size());
  const bool has_gap = separators >= numbers.size();
  return {index, std::move(numbers), has_gap};
}

/// An empty cell in a row that is shorter than most would move a number into another column.
void refuse_empty_cells(const std::vector<NumberLine>& rows) {
  std::vector<std::size_t> sizes;
  sizes.reserve(rows.size());
  for (const NumberLine& row : rows) sizes.push_back(row.numbers.size());
  std::ranges::sort(sizes);
  for (const NumberLine& row : rows) {
    if (row.has_gap && row.numbers.size() < sizes[sizes.size() / 2])
      fail({ErrorKind::corrupt, "empty_cell"},
           "line {} has an empty cell where a number should be. Fill it, or remove the line.",
           row.index + 1);
  }
}

/// Returns the column that has one of `keys` as its name, if the header has exactly one such name,
/// and a name for each of `count` columns.
std::optional<std::size_t> named_column(std::string_view header, std::size_t count,
                                        const std::vector<std::string_view>& keys) {
  for (const char separator : {'\t', ';', ','}) {
    std::vector<std::string_view> names = split(header, separator);
    // A column of row numbers often has no name, but an empty column has no numbers either.
    if (names.size() != count) std::erase(names, "");
    if (names.size() != count) continue;
    const auto is_wanted = [&](std::string_view name) {
      return std::ranges::count(keys, CsvTable::key_of(name)) > 0;
    };
    if (std::ranges::count_if(names, is_wanted) == 1)
      return std::ranges::find_if(names, is_wanted) - names.begin();
  }
  return std::nullopt;
}

std::vector<std::vector<double>> read_number_rows(std::string_view text, NumberLayout layout,
                                                  const std::vector<std::string_view>& keys = {}) {
  const std::string plain = with_plain_signs(text);
  std::vector<std::string_view> lines = split(plain, '\n');
  for (std::size_t n = 0; n < lines.size(); ++n) {
    if (is_failed_formula(trim(lines[n]))) refuse_line(n, trim(lines[n]));
    lines[n] = lines[n].substr(0, lines[n].find('#'));
  }
  std::string_view header;
  std::size_t first = 0;
  for (; first < lines.size() && !starts_as_number(lines[first]) &&
         !is_damaged_row(trim(lines[first]));
       ++first) {
    if (lines[first].find_first_not_of(" \t,;") != std::string_view::npos) header = lines[first];
  }
  const bool commas = has_comma_columns(header, lines, layout);
  std::vector<NumberLine> found;
  for (std::size_t n = first; n < lines.size(); ++n) {
    NumberLine line = read_number_line(n, lines[n], commas, layout);
    if (!line.numbers.empty()) found.push_back(std::move(line));
  }
  if (found.empty()) fail({ErrorKind::corrupt, "no_numbers"}, "it holds no numbers.");
  refuse_empty_cells(found);
  const std::size_t count = found[0].numbers.size();
  // The first column is not singled out, as it may only number the rows, whatever it is called.
  const std::size_t column = named_column(header, count, keys).value_or(0);
  std::vector<std::vector<double>> rows;
  for (NumberLine& line : found) {
    if (column > 0 && line.numbers.size() <= column)
      fail({ErrorKind::corrupt, "empty_cell"}, "line {} ends before column {}, which is needed.",
           line.index + 1, column + 1);
    rows.push_back(column > 0 ? std::vector{line.numbers[column]} : std::move(line.numbers));
  }
  return rows;
}

}  // namespace

std::string plain_number(std::string_view text) {
  std::string plain = with_plain_signs(text);
  if (const std::string_view bare = trim(plain); bare.size() < plain.size())
    plain = std::string(bare);
  plain = ungrouped(std::move(plain));
  if (plain.starts_with('+')) plain.erase(0, 1);
  std::ranges::replace(plain, ',', '.');
  return plain;
}

std::optional<double> saved_number(std::string_view text) {
  std::optional<double> value = to_real(text);
  if (!value) value = to_real(plain_number(text));
  return value && std::isfinite(*value) ? value : std::nullopt;
}

std::vector<std::vector<double>> read_numbers(std::string_view text,
                                              const std::vector<std::string_view>& keys) {
  return read_number_rows(text, NumberLayout::table, keys);
}

std::vector<double> read_number_list(const Path& path) {
  return naming(path.native(), [&] {
    std::vector<double> numbers;
    for (const auto& row : read_number_rows(read_saved_text(path), NumberLayout::list))
      numbers.push_back(row[0]);
    return numbers;
  });
}

}  // namespace voxmill

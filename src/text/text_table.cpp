#include "text/text_table.h"

#include <cmath>

#include "base/error.h"
#include "text/unicode.h"

namespace voxmill {
namespace {

constexpr Index most_text_bytes = gibibyte;
/// Of a STAR block's name, which each of its loops repeats.
constexpr std::size_t most_name = 255;

std::string replaced(std::string_view text, std::string_view old, std::string_view by) {
  std::string result;
  for (std::size_t at = 0; (at = text.find(old)) != std::string_view::npos;
       text.remove_prefix(at + old.size()))
    result.append(text.substr(0, at)).append(by);
  return result.append(text);
}

/// Word processors and PDF files put hyphens, dashes and minus signs where a "-" was typed.
std::string with_plain_minus(std::string_view text) {
  std::string plain(text);
  if (std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; })) return plain;
  for (const std::string_view dash : {"\u2010", "\u2011", "\u2012", "\u2013", "\u2014", "\u2015",
                                      "\u2212", "\ufe58", "\ufe63", "\uff0d"})
    plain = replaced(plain, dash, "-");
  return plain;
}

/// Whether a line that does not start as a number is still more likely a row than a header: it has
/// digits and no letter, or it starts with a word for a missing value.
bool is_damaged_row(std::string_view line) {
  const std::string lower = to_lower(line);
  const auto has = [&](char first, char last) {
    return std::ranges::any_of(lower, [=](char c) { return c >= first && c <= last; });
  };
  if (!has('a', 'z')) return has('0', '9');
  const std::size_t start = lower.find_first_not_of("\"'+-");
  const std::string word = lower.substr(start, lower.find_first_of("\"' \t,;", start) - start);
  return word == "nan" || word == "inf" || word == "infinity" || word == "na" || word == "n/a";
}

/// What a spreadsheet saves for a formula that failed looks like a comment.
bool is_failed_formula(std::string_view line) {
  return std::ranges::any_of(std::array{"#N/A", "#VALUE!", "#REF!", "#DIV/0!", "#NUM!", "#NAME?"},
                             [&](const char* text) { return line.starts_with(text); });
}

bool starts_as_number(std::string_view line) {
  const std::size_t at = line.find_first_not_of("\"'+-.,; \t");
  return at != std::string_view::npos && line[at] >= '0' && line[at] <= '9';
}

/// A decimal comma stands between digits, alone in its word. In quotes any comma is one.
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

[[noreturn]] void refuse_line(std::size_t index, std::string_view word) {
  fail(ErrorKind::corrupt,
       "line {} has '{}' where a number should be. Correct it, or make it a comment with '# '.",
       index + 1, valid_utf8(word.substr(0, 40)));
}

}  // namespace

std::string read_saved_text(const Path& path) {
  if (is_folder(path)) fail(ErrorKind::mismatch, "this is a folder, and a text file is needed.");
  const File file = File::open(path);
  if (file.size() > most_text_bytes)
    fail(ErrorKind::unsupported, "it has {}, and at most {} of text is read. Is it a volume?",
         format_bytes(file.size()), format_bytes(most_text_bytes));
  std::string text = replaced(decode_text(file.read_start(most_text_bytes)), "\r\n", "\n");
  std::ranges::replace(text, '\r', '\n');
  if (text.ends_with('\x1a')) text.pop_back();
  return text;
}

std::optional<double> saved_number(std::string_view text) {
  std::string plain = with_plain_minus(trim(text));
  if (plain.starts_with('+')) plain.erase(0, 1);
  std::ranges::replace(plain, ',', '.');
  const auto value = to_real(plain);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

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

std::optional<std::size_t> Table::find(const std::string& name) const {
  const auto found = std::ranges::find(columns, name);
  return found == columns.end() ? std::nullopt : std::optional(found - columns.begin());
}

std::optional<std::size_t> Table::find_any(std::initializer_list<std::string> names) const {
  for (const std::string& name : names) {
    if (const auto column = find(name)) return column;
  }
  return std::nullopt;
}

bool is_star(std::string_view text) {
  return std::ranges::any_of(split(text, '\n'), [](std::string_view line) {
    const std::string start = to_lower(trim(line).substr(0, 6));
    return trim(start) == "loop_";
  });
}

std::vector<Table> read_star(std::string_view text) {
  std::vector<Table> tables(1);
  bool in_loop = false;
  for (const std::string_view line : split(text, '\n')) {
    Row words = words_of(line);
    if (words.empty()) continue;
    const std::string start = to_lower(trim(line).substr(0, 5));
    if (start == "data_" || start == "loop_") {
      in_loop = start == "loop_";
      Table next{.name = in_loop ? tables.back().name : words[0].substr(start.size(), most_name)};
      if (tables.back().columns.empty()) tables.pop_back();
      tables.push_back(std::move(next));
      continue;
    }
    Table& table = tables.back();
    if (!start.starts_with('_')) {
      table.rows.push_back(std::move(words));
      continue;
    }
    table.columns.push_back(to_lower(words[0].substr(1)));
    if (in_loop || words.size() < 2) continue;
    table.rows.resize(1);
    table.rows[0].push_back(std::move(words[1]));
  }
  if (tables.back().columns.empty()) tables.pop_back();
  return tables;
}

std::vector<std::vector<double>> read_numbers(std::string_view text) {
  const std::string plain = replaced(with_plain_minus(text), "\u00a0", " ");
  std::vector<std::string_view> lines = split(plain, '\n');
  bool commas = false;
  std::vector<Index> wholes;  // before a comma
  for (std::size_t n = 0; n < lines.size(); ++n) {
    std::string_view& line = lines[n];
    if (is_failed_formula(trim(line))) refuse_line(n, trim(line));
    line = trim(line.substr(0, line.find('#')));
    commas = commas || (starts_as_number(line) && has_separating_comma(line));
    if (starts_as_number(line))
      wholes.push_back(line.find(',') == std::string_view::npos
                           ? -1
                           : to_integer(line.substr(0, line.find(','))).value_or(-1));
  }
  // Or the rows are numbered, as in "1,120".
  const auto skips = [](Index a, Index b) { return b != a + 1; };
  commas = commas || (wholes.size() > 6 && (wholes[0] == 0 || wholes[0] == 1) &&
                      std::ranges::adjacent_find(wholes, skips) == wholes.end());
  std::vector<std::vector<double>> rows;
  for (std::size_t n = 0; n < lines.size(); ++n) {
    if (rows.empty() && !starts_as_number(lines[n]) && !is_damaged_row(lines[n])) continue;
    std::string line(lines[n]);
    bool quoted = false;
    for (char& c : line) {
      quoted = quoted != (c == '"');
      if (!quoted && (c == ';' || (c == ',' && commas))) c = ' ';
    }
    std::vector<double> row;
    for (const std::string& word : words_of(line)) {
      if (word.empty()) continue;
      const auto value = saved_number(word);
      if (!value) refuse_line(n, word);
      row.push_back(*value);
    }
    if (!row.empty()) rows.push_back(std::move(row));
  }
  if (rows.empty()) fail(ErrorKind::corrupt, "it holds no numbers.");
  return rows;
}

}  // namespace voxmill

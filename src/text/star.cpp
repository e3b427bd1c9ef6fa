#include "text/star.h"

#include "base/text.h"

namespace voxmill {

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
  constexpr std::size_t most_name = 255;  // each loop of a block holds a copy of its name
  std::vector<Table> tables(1);
  bool in_loop = false;
  for (const std::string_view line : split(text, '\n')) {
    Row words = words_of(line);
    if (words.empty()) continue;
    const std::string start = to_lower(trim(line).substr(0, 5));
    // A row may begin with the name of a tomogram, such as data_01.
    if ((start == "data_" && (words.size() == 1 || !in_loop)) || start == "loop_") {
      in_loop = start == "loop_";
      Table next{.name = in_loop ? tables.back().name : words[0].substr(start.size(), most_name),
                 .is_loop = in_loop};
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
    table.spellings.push_back(words[0].substr(1));
    if (in_loop || words.size() < 2) continue;
    table.rows.resize(1);
    table.rows[0].push_back(std::move(words[1]));
  }
  if (tables.back().columns.empty()) tables.pop_back();
  return tables;
}

}  // namespace voxmill

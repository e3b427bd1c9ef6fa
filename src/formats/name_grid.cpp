#include "formats/name_grid.h"

#include <set>

#include "base/error.h"
#include "formats/series.h"

namespace voxmill {
namespace {

/// Each run of digits in a name with the text before it, and then the rest.
struct Parts {
  std::vector<std::string_view> texts;
  std::vector<std::string_view> numbers;
};

Parts parts_of(std::string_view name) {
  constexpr std::string_view digits = "0123456789";
  Parts parts;
  for (std::size_t at = 0; (at = name.find_first_of(digits)) != std::string_view::npos;) {
    const std::size_t end = std::min(name.find_first_not_of(digits, at), name.size());
    parts.texts.push_back(name.substr(0, at));
    parts.numbers.push_back(name.substr(at, end - at));
    name.remove_prefix(end);
  }
  parts.texts.push_back(name);
  return parts;
}

/// The axis that the last word of `text` names, or 0.
char letter_of_label(std::string_view text) {
  if (text.ends_with('_') || text.ends_with('-') || text.ends_with('=')) text.remove_suffix(1);
  const std::string lower = to_lower(text);
  const std::string word = lower.substr(lower.find_last_not_of("abcdefghijklmnopqrstuvwxyz") + 1);
  if (word == "t" || word == "time") return 't';
  if (word == "c" || word == "ch" || word == "channel") return 'c';
  return word == "z" ? 'z' : '\0';
}

}  // namespace

std::vector<NamedAxis> find_name_grid(const std::vector<Path>& files) {
  const Parts first = parts_of(files[0].native());
  std::string letters;
  for (const std::string_view text : first.texts) letters += letter_of_label(text);
  if (std::ssize(letters) - std::ranges::count(letters, '\0') < 2) return {};

  std::vector<std::set<Index>> values(first.numbers.size());
  std::vector<Index> before;
  for (const Path& file : files) {
    const Parts parts = parts_of(file.native());
    if (parts.texts != first.texts) return {};
    std::vector<Index> place;
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (letters[i] == 0) {
        if (parts.numbers[i] != first.numbers[i]) return {};
        continue;
      }
      const auto number = to_integer(parts.numbers[i]);
      if (!number) return {};
      values[i].insert(place.emplace_back(*number));
    }
    // With none twice, as many files as there are combinations are all of them.
    if (place <= before) return {};
    before = std::move(place);
  }
  std::vector<NamedAxis> grid;
  Index combinations = 1;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i].size() < 2) continue;
    if (std::ranges::count(grid, letters[i], &NamedAxis::letter) > 0) return {};
    grid.push_back({letters[i], std::ssize(values[i])});
    combinations *= grid.back().size;
  }
  if (grid.size() < 2 || combinations != std::ssize(files)) return {};
  return grid;
}

void check_grid_numbering(const std::vector<Path>& files, const std::vector<NamedAxis>& grid,
                          std::vector<std::string>& notes) {
  Index stride = std::ssize(files);
  for (const auto& [letter, size] : grid) {
    stride /= size;
    if (letter == 'c') continue;
    std::vector<Path> line;
    for (Index i = 0; i < size; ++i) line.push_back(files[i * stride]);
    check_numbering(line, notes);
  }
}

}  // namespace voxmill

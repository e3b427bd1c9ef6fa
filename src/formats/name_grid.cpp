#include "formats/name_grid.h"

#include <set>

#include "base/error.h"
#include "formats/series.h"

namespace voxmill {
namespace {

/// A name, split into its runs of digits and the texts before, between and after them.
struct NameParts {
  std::vector<std::string_view> texts;
  std::vector<std::string_view> numbers;
};

NameParts parts_of(std::string_view name) {
  constexpr std::string_view digits = "0123456789";
  NameParts parts;
  for (std::size_t at = 0; (at = name.find_first_of(digits)) != std::string_view::npos;) {
    const std::size_t end = std::min(name.find_first_not_of(digits, at), name.size());
    parts.texts.push_back(name.substr(0, at));
    parts.numbers.push_back(name.substr(at, end - at));
    name.remove_prefix(end);
  }
  parts.texts.push_back(name);
  return parts;
}

/// Returns the last word in lower case. One separator may follow it.
std::string last_word(std::string_view text) {
  if (!text.empty() && std::string_view("_-= ").find(text.back()) != std::string_view::npos)
    text.remove_suffix(1);
  const std::string lower = to_lower(text);
  return lower.substr(lower.find_last_not_of("abcdefghijklmnopqrstuvwxyz") + 1);
}

/// Returns what the number after `text` counts, by the last word: t, c, z, or p for positions and
/// other things that are images of their own. It is 0 for any other word.
char meaning_of_label(std::string_view text) {
  constexpr std::array<std::pair<char, std::string_view>, 4> meanings{{
      {'t', "t tp tm tl time timepoint"},
      {'c', "c ch chn chan channel w wave wavelength"},
      {'z', "z zs zslice slice plane"},
      {'p', "pos position site tile field fov well view"},
  }};
  const std::string word = last_word(text);
  if (word == "track" && to_lower(text).find("man_track") != std::string::npos)
    return 't';  // The Cell Tracking Challenge names its frames so.
  for (const auto& [meaning, words] : meanings) {
    if (std::ranges::count(split(words, ' '), word) > 0) return meaning;
  }
  return '\0';
}

char letter_of_label(std::string_view text) {
  const char meaning = meaning_of_label(text);
  return meaning == 'p' ? '\0' : meaning;
}

bool differ_in_labelled_number(const NameParts& a, const NameParts& b) {
  for (std::size_t i = 0; i < std::min(a.numbers.size(), b.numbers.size()); ++i) {
    const char meaning = meaning_of_label(a.texts[i]);
    if (a.numbers[i] != b.numbers[i] && meaning != 0 && meaning == meaning_of_label(b.texts[i]))
      return true;
  }
  return false;
}

/// Whether number `i` continues the one before it, as a decimal fraction does, or as a part of a
/// date and time such as 2024-01-31_12-00-20.
bool continues_number(const NameParts& parts, std::size_t i,
                      const std::set<std::string_view>& values) {
  const auto has_other_width = [&](std::string_view value) {
    return value.size() != parts.numbers[i].size();
  };
  if (i == 0 || std::ranges::any_of(values, has_other_width)) return false;
  if (parts.texts[i] == ".") return true;
  std::size_t year = i;
  while (year > 0 && parts.numbers[year].size() == 2 && parts.texts[year].size() == 1) --year;
  const Index number = to_integer(parts.numbers[year]).value_or(0);
  return year < i && number >= 1990 && number < 2100;
}

}  // namespace

std::vector<NamedAxis> find_name_grid(const std::vector<Path>& files) {
  const NameParts first = parts_of(files[0].native());
  std::string letters;
  for (const std::string_view text : first.texts) letters += letter_of_label(text);
  if (std::ssize(letters) == std::ranges::count(letters, '\0')) return {};

  std::vector<std::set<Index>> values(first.numbers.size());
  std::vector<Index> before;
  for (const Path& file : files) {
    const NameParts parts = parts_of(file.native());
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
    // If no combination occurs twice, counting the files shows whether all are there.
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
    // In a long series, a lone C or W belongs to the sample's name, and the number counts planes.
    constexpr Index most_channels_after_a_letter = 16;
    if (letters[i] == 'c' && last_word(first.texts[i]).size() == 1 &&
        values[i].size() == files.size() && std::ssize(files) > most_channels_after_a_letter)
      return {};
  }
  if (combinations != std::ssize(files)) return {};
  return grid;
}

std::string check_grid_numbering(const std::vector<Path>& files, const std::vector<NamedAxis>& grid,
                                 std::vector<Remark>& notes) {
  std::string missing;
  Index stride = std::ssize(files);
  for (const auto& [letter, size] : grid) {
    stride /= size;
    if (letter == 'c') continue;
    std::vector<Path> line;
    for (Index i = 0; i < size; ++i) line.push_back(files[i * stride]);
    check_numbering(line, notes);
    if (missing.empty()) missing = find_missing_number(line);
  }
  return missing;
}

std::string find_mixed_names(const std::vector<Path>& files) {
  const NameParts first = parts_of(files[0].native());
  const auto unlike = [&](const Path& file) {
    return fmt::format("{} and {}", files[0].filename().native(), file.filename().native());
  };
  std::vector<std::set<std::string_view>> values(first.numbers.size());
  for (const Path& file : files) {
    const NameParts parts = parts_of(file.native());
    if (parts.texts == first.texts) {
      for (std::size_t i = 0; i < values.size(); ++i) values[i].insert(parts.numbers[i]);
      continue;
    }
    // Names that are all unlike, such as a.tif and b.tif, say nothing against one stack.
    const auto is_labelled = [&](const Path& other) {
      return differ_in_labelled_number(first, parts_of(other.native()));
    };
    if (commonest_pattern(files).empty() && std::ranges::none_of(files, is_labelled)) return "";
    return fmt::format("the files have names of several kinds, such as {}", unlike(file));
  }
  std::string meanings;
  std::size_t combinations = 1;
  bool one_counts_all = false;
  bool label_repeats = false;
  bool is_one_number = true;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i].size() < 2) continue;
    is_one_number = is_one_number && (meanings.empty() || continues_number(first, i, values[i]));
    meanings += meaning_of_label(first.texts[i]);
    label_repeats = label_repeats || (meanings.back() != 0 && values[i].size() < files.size());
    combinations = std::min(combinations * values[i].size(), files.size() + 1);
    one_counts_all = one_counts_all || values[i].size() == files.size();
  }
  if (meanings.find('p') != std::string::npos)
    return fmt::format("names such as {} count positions", unlike(files.back()));
  // A time stamp differs in several numbers too, but those have no labels and make no grid.
  const bool labelled = std::ssize(meanings) > std::ranges::count(meanings, '\0');
  if ((one_counts_all && !label_repeats) || is_one_number ||
      (!labelled && combinations != files.size()))
    return "";
  return fmt::format("names such as {} count in several numbers, which {}", unlike(files.back()),
                     combinations == files.size() || one_counts_all
                         ? "are not each labelled as t, c or z"
                         : "do not have every combination");
}

bool count_after_one_word(std::string_view a, std::string_view b) {
  const NameParts one = parts_of(a);
  const NameParts other = parts_of(b);
  if (one.texts != other.texts) return false;
  const std::size_t i = std::ranges::mismatch(one.numbers, other.numbers).in1 - one.numbers.begin();
  if (i == one.numbers.size()) return false;
  const std::string_view label = one.texts[i];
  if (i == 0 && label.size() <= last_word(label).size() + 1) return false;
  // MetaMorph's names have an s before the stage's position.
  const char meaning = last_word(label) == "s" ? 'p' : meaning_of_label(label);
  return meaning != 0 && meaning != 'c';
}

Remark doubt_about_names(const std::vector<Path>& files, std::string_view cause,
                         std::string_view axes) {
  const std::string pattern = commonest_pattern(files);
  return make_warning(
      "names_not_one_stack",
      "{}. Say what the names mean with `pattern=`, choose among the files with a quoted "
      "pattern{}, or stack them as they are with `axes={}`.",
      cause, pattern.empty() ? "" : fmt::format(", such as '{}'", pattern), axes);
}

}  // namespace voxmill

#include "misuse.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <filesystem>

namespace voxmill::cli {
namespace {

using Words = std::vector<std::string>;

/// The name in lower case, without hyphens and underscores.
std::string letters_of(const std::string& name) {
  std::string letters;
  for (const char letter : name) {
    if (letter != '-' && letter != '_')
      letters += static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return letters;
}

/// How many letters must be added, dropped, changed or swapped with their neighbour.
std::size_t edits_between(const std::string& a, const std::string& b) {
  std::vector edits(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      std::size_t& least = edits[i][j];
      least = i + j;
      if (i == 0 || j == 0) continue;
      least = std::min({edits[i - 1][j] + 1, edits[i][j - 1] + 1,
                        edits[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        least = std::min(least, edits[i - 2][j - 2] + 1);
    }
  }
  return edits[a.size()][b.size()];
}

/// The names that differ from `given` by a typing error, or else those that start or end with it.
Words nearest(const std::string& given, const Words& names) {
  const std::string letters = letters_of(given);
  std::size_t most = std::min<std::size_t>((letters.size() + 1) / 4, 2);
  Words near;
  Words longer;
  for (const std::string& name : names) {
    const std::string own = letters_of(name);
    if (letters.size() >= 3 && (own.starts_with(letters) || own.ends_with(letters)))
      longer.push_back(name);
    if (letters.size() > own.size() + most) continue;
    const std::size_t edits = edits_between(letters, own);
    if (edits < most) near.clear();
    if (edits <= most) near.push_back(name);
    most = std::min(most, edits);
  }
  return near.empty() ? longer : near;
}

std::string suggest(const Words& names) {
  return names.empty() ? "" : fmt::format(" Did you mean {}?", fmt::join(names, " or "));
}

/// A negative number does not look like a flag.
bool looks_like_flag(const std::string& word) {
  return word.size() > 1 && word[0] == '-' && word[1] != '.' && (word[1] < '0' || word[1] > '9');
}

/// Looks for a row of files of one folder and ending that accounts for all the `surplus` words.
std::string explain_expanded_pattern(const Words& words, std::size_t surplus) {
  namespace fs = std::filesystem;
  fs::path pattern;
  std::size_t count = 0;
  for (const std::string& word : words) {
    const fs::path path = word;
    std::error_code ignored;
    const fs::path own = fs::is_regular_file(path, ignored)
                             ? path.parent_path() / ("*" + path.extension().native())
                             : fs::path();
    if (own != pattern && count > surplus) break;
    count = own.empty() ? 0 : own == pattern ? count + 1 : 1;
    pattern = own;
  }
  if (count <= surplus) return {};
  return fmt::format(
      "{} files stand where one name is taken. To read them as one volume, put the pattern in "
      "quotes, as in '{}', or name their folder.",
      count, pattern.native());
}

}  // namespace

std::string explain_stray_words(const Command& command, const Words& words) {
  Words flags{"--help"};
  std::size_t places = 0;
  bool takes_patterns = false;
  for (const Argument& argument : command.arguments) {
    if (argument.name.starts_with('-')) {
      flags.push_back(argument.name);
    } else {
      places += argument.repeats ? words.size() : 1;
    }
    // Commands that open any volume have this flag.
    takes_patterns = takes_patterns || argument.name == "--axes";
  }
  std::size_t given = 0;
  for (std::size_t i = 0; i < words.size() && words[i] != "--"; ++i) {
    if (!looks_like_flag(words[i])) {
      if (i > 0) ++given;
      continue;
    }
    const std::string name = words[i].substr(0, words[i].find('='));
    const auto known = std::ranges::find_if(command.arguments, [&](const Argument& argument) {
      return name == argument.name || name == argument.other_name;
    });
    if (known == command.arguments.end()) {
      return fmt::format("{} is not a flag of {}.{}", name, command.name,
                         suggest(nearest(name, flags)));
    }
    if (!known->placeholder.empty() && name == words[i]) ++i;
  }
  return takes_patterns && given > places ? explain_expanded_pattern(words, given - places) : "";
}

std::string explain_unknown_command(const std::vector<Command>& commands, const Words& words) {
  std::string given = words.empty() ? "" : words[0];
  Words names;
  Words family;
  for (const Command& command : commands) {
    names.push_back(command.name);
    if (command.name.starts_with(given + " ")) family.push_back(command.name);
  }
  const std::string choice = fmt::format("Choose from {}, or see voxmill --help.",
                                         fmt::join(family.empty() ? names : family, ", "));
  if (words.size() == (family.empty() ? 0U : 1U)) return "a command is needed. " + choice;
  names.insert(names.end(), {"--help", "--version"});
  Words meant;
  if (words.size() > 1) {
    const std::string both = given + " " + words[1];
    if (!family.empty()) given = both;
    // The slip may be in the family's name.
    meant = nearest(both, names);
    std::erase_if(meant,
                  [](const std::string& name) { return name.find(' ') == std::string::npos; });
  }
  if (meant.empty()) meant = nearest(given, names);
  return fmt::format("'{}' is not a command.{} {}", given, suggest(meant),
                     meant.empty() ? choice : "See voxmill --help.");
}

}  // namespace voxmill::cli

#include "formats/series.h"

#include <glob.h>

#include <map>

#include "base/error.h"

namespace voxmill {
namespace {

constexpr std::string_view digits = "0123456789";
constexpr std::size_t most_files = std::size_t{1} << 20U;

void check_file_count(std::size_t files) {
  if (files > most_files) {
    fail(ErrorKind::unsupported,
         "it names {} files, and the limit is {}. Pass a quoted pattern that takes fewer.", files,
         most_files);
  }
}

/// If two names differ in one number alone, returns its value in each.
std::optional<std::pair<Index, Index>> differing_numbers(std::string_view a, std::string_view b) {
  std::size_t start = std::ranges::mismatch(a, b).in1 - a.begin();
  while (start > 0 && digits.find(a[start - 1]) != std::string_view::npos) --start;
  const std::size_t a_end = std::min(a.find_first_not_of(digits, start), a.size());
  const std::size_t b_end = std::min(b.find_first_not_of(digits, start), b.size());
  const auto first = to_integer(a.substr(start, a_end - start));
  const auto second = to_integer(b.substr(start, b_end - start));
  if (!first || !second || a.substr(a_end) != b.substr(b_end)) return std::nullopt;
  return std::pair(*first, *second);
}

/// Whether all the numbers are evenly spaced times of day, written as HHMMSS with or without a
/// date.
bool are_even_clock_times(const std::vector<std::pair<Index, Index>>& pairs) {
  const auto is_time = [](Index n) { return n >= 10000 && n % 100 < 60 && n / 100 % 100 < 60; };
  const auto seconds = [](Index n) { return n / 10000 * 3600 + n / 100 % 100 * 60 + n % 100; };
  const auto step_of = [&](const auto& pair) { return seconds(pair.second) - seconds(pair.first); };
  return std::ranges::all_of(pairs, [&](const auto& pair) {
    return is_time(pair.first) && is_time(pair.second) && step_of(pair) == step_of(pairs[0]);
  });
}

std::vector<Path> in_order(std::vector<Path> paths) {
  std::erase_if(paths, [](const Path& path) {
    return path.filename().native().starts_with('.') || is_folder(path);
  });
  std::ranges::sort(
      paths, [](const Path& a, const Path& b) { return natural_less(a.native(), b.native()); });
  return paths;
}

}  // namespace

void check_plane_count(Index planes) {
  if (planes > most_planes) {
    fail(ErrorKind::unsupported, "the stack has {} planes, and the limit is {}.", planes,
         most_planes);
  }
}

std::vector<Path> files_in(const Path& folder) {
  const std::vector<std::string> names = list_folder(folder);
  check_file_count(names.size());
  std::vector<Path> paths;
  for (const std::string& name : names) paths.push_back(folder / name);
  return in_order(std::move(paths));
}

std::vector<Path> files_matching(const Path& pattern) {
  glob_t found{};
  const std::unique_ptr<glob_t, decltype(&globfree)> release(&found, &globfree);
  if (::glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found) != 0) return {};
  check_file_count(found.gl_pathc);
  return in_order({found.gl_pathv, found.gl_pathv + found.gl_pathc});
}

void check_numbering(const std::vector<Path>& files, std::vector<Remark>& notes) {
  constexpr std::size_t most_named = 5;
  std::vector<std::string> gaps;
  std::optional<std::size_t> irregular;
  for (std::size_t i = 1; i < files.size(); ++i) {
    const auto numbers = differing_numbers(files[i - 1].native(), files[i].native());
    if (!numbers || numbers->first == numbers->second) {
      irregular = irregular.value_or(i);
    } else if (const auto [before, after] = *numbers; after - before > 1) {
      gaps.push_back(fmt::format("{} (between {} and {})",
                                 after == before + 2
                                     ? fmt::to_string(before + 1)
                                     : fmt::format("{} to {}", before + 1, after - 1),
                                 files[i - 1].filename().native(), files[i].filename().native()));
    }
  }
  if (!gaps.empty()) {
    const std::size_t more = gaps.size() - std::min(gaps.size(), most_named);
    gaps.resize(gaps.size() - more);
    notes.push_back(make_warning(
        "numbering_gap", "the numbering has a gap, and the planes close up over it. Missing: {}{}.",
        fmt::join(gaps, ", "), more > 0 ? fmt::format(" and {} more", more) : ""));
  }
  if (irregular) {
    notes.push_back(make_warning(
        "irregular_names",
        "the names do not count up in one number ({} follows {}), yet all files are stacked along "
        "one axis. To choose among them, pass a quoted pattern.",
        files[*irregular].filename().native(), files[*irregular - 1].filename().native()));
  }
}

std::string find_missing_number(const std::vector<Path>& files) {
  std::vector<std::pair<Index, Index>> pairs;
  for (std::size_t i = 1; i < files.size(); ++i) {
    const auto numbers = differing_numbers(files[i - 1].native(), files[i].native());
    if (!numbers || numbers->second <= numbers->first) return "";
    pairs.push_back(*numbers);
  }
  if (pairs.empty() || are_even_clock_times(pairs)) return "";
  const auto step_of = [](const auto& pair) { return pair.second - pair.first; };
  const Index step = step_of(std::ranges::min(pairs, {}, step_of));
  // Numbers that are rounded lengths or angles go up by 2 or 3, say, and leave nothing out.
  const auto is_multiple = [&](const auto& pair) { return step_of(pair) % step == 0; };
  const auto gap =
      std::ranges::find_if(pairs, [&](const auto& pair) { return step_of(pair) > step; });
  if (gap == pairs.end() || !std::ranges::all_of(pairs, is_multiple) ||
      2 * std::ranges::count(pairs, step, step_of) < std::ssize(pairs))
    return "";
  const auto at = static_cast<std::size_t>(gap - pairs.begin());
  return fmt::format("number {} is missing between {} and {}", gap->first + step,
                     files[at].filename().native(), files[at + 1].filename().native());
}

std::string commonest_pattern(const std::vector<Path>& files) {
  std::map<std::string, std::size_t> counts;
  for (const Path& file : files) {
    std::string stem = file.stem().native();
    const std::size_t end = stem.find_last_of(digits) + 1;
    if (end == 0) continue;
    const std::size_t begin = stem.find_last_not_of(digits, end - 1) + 1;
    stem.replace(begin, end - begin, begin == 0 ? "[0-9]*" : "*");
    ++counts[(file.parent_path() / (stem + file.extension().native())).native()];
  }
  const auto most = std::ranges::max_element(counts, {}, [](const auto& c) { return c.second; });
  return most == counts.end() || most->second == 1 || most->second == files.size() ? ""
                                                                                   : most->first;
}

}  // namespace voxmill

#include "tasks/tomography/parts/positions.h"

#include <map>

#include "base/remark.h"

namespace voxmill::tomography {
namespace {

/// The last position that can be meant. It leaves room for numberings that count the flats and
/// darks too.
Index latest_position(Index frames) {
  return frames + frames / 10 + 1;
}

std::optional<Index> last_number(const Path& file) {
  const std::string stem = file.stem().native();
  return to_integer(std::string_view(stem).substr(stem.find_last_not_of("0123456789") + 1));
}

/// A pattern for names that differ only in their middle.
std::string pattern_of(const std::vector<std::string>& names) {
  std::string_view start = names[0];
  std::string_view end = names[0];
  if (names.size() == 1) return names[0];
  for (const std::string& name : names) {
    while (!name.starts_with(start)) start.remove_suffix(1);
  }
  for (const std::string& name : names) {
    while (!std::string_view(name).substr(start.size()).ends_with(end)) end.remove_prefix(1);
  }
  return fmt::format("{}*{}", start, end);
}

}  // namespace

std::optional<Remark> warn_of_merged_runs(const Run& run, const std::vector<Path>& files,
                                          std::string_view kind, Index frames) {
  constexpr std::size_t most_named = 6;
  std::map<Index, std::vector<std::string>> by_number;
  for (const Path& file : files) {
    if (const auto number = last_number(file); number && is_file(file))
      by_number[*number].push_back(file.native());
  }
  if (by_number.size() < 2) return std::nullopt;
  const auto& [last, last_names] = *by_number.rbegin();
  if (last > latest_position(frames) + std::ssize(files)) return std::nullopt;
  std::vector<Index> starts;
  for (const auto& entry : by_number) {
    if (!by_number.contains(entry.first - 1)) starts.push_back(entry.first);
  }
  const Index missing = last - starts[0] + 1 - std::ssize(by_number);
  if (missing < std::max(frames / 2, std::ssize(by_number))) return std::nullopt;
  const std::string example =
      starts.back() == last ? fmt::format(", as in '{}@{}'", pattern_of(last_names), last) : "";
  const std::size_t count = starts.size();
  starts.resize(std::min(count, most_named));
  return make_warning(
      "runs_merged",
      "the {} of {} are merged into one run, but by their numbers they are {} runs. To interpolate "
      "between those, name each by itself with its position, @{}{}{}.",
      kind, run.name, count, fmt::join(starts, count == 2 ? " and @" : ", @"),
      count > most_named ? ", ..." : "", example);
}

std::optional<Remark> warn_of_position(const Run& run, std::string_view kind, Index frames) {
  const Index position = run.moment.position;
  if (position >= -frames && position <= latest_position(frames)) return std::nullopt;
  return make_warning(
      "run_outside_scan",
      "the {0} of {1} stand at position {2}, well outside the scan's {3}. Positions count frames: "
      "{0} from before the scan are @0, and those from after it @{4}.",
      kind, run.name, position, counted(frames, "frame"), frames);
}

}  // namespace voxmill::tomography

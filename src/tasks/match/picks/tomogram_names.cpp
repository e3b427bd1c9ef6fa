#include "tasks/match/picks/tomogram_names.h"

namespace voxmill::matching {
namespace {

/// Whether `other` is `name` with an ending.
bool adds_ending(std::string_view other, std::string_view name) {
  return other.starts_with(name) && first_ending(other, name.size()) == name.size();
}

}  // namespace

std::string with_name(std::string path, const std::string& name) {
  for (std::size_t at = 0; (at = path.find(name_mark, at)) != std::string::npos; at += name.size())
    path.replace(at, name_mark.size(), name);
  return path;
}

std::size_t first_ending(std::string_view name, std::size_t from) {
  std::size_t dot = name.find('.', from);
  while (dot < name.size() - 1 && name[dot + 1] >= '0' && name[dot + 1] <= '9')
    dot = name.find('.', dot + 1);
  return dot;
}

std::string series_name(std::string_view stem) {
  constexpr std::string_view warp = "Apx";
  constexpr std::string_view relion = "rec_";
  constexpr std::string_view half = "_half1";
  if (const std::size_t bar = stem.rfind('_');
      stem.ends_with(warp) && bar > 0 && bar < stem.size()) {
    const std::string_view size = stem.substr(bar + 1, stem.size() - warp.size() - bar - 1);
    // Warp puts nothing before the name, so a "rec_" there is a part of it.
    if (!size.empty() && size.find_first_not_of("0123456789.") == std::string_view::npos)
      return std::string(stem.substr(0, bar));
  }
  if (!stem.starts_with(relion) || stem.size() == relion.size()) return std::string(stem);
  stem.remove_prefix(relion.size());
  if (stem.size() > half.size() && (stem.ends_with(half) || stem.ends_with("_half2")))
    stem.remove_suffix(half.size());
  return std::string(stem);
}

std::set<std::string> names_of_tomogram(const std::vector<std::string>& own,
                                        const std::set<std::string>& listed) {
  std::set<std::string> found;
  for (const std::string& name : own) {
    if (listed.contains(name)) return {name};
    for (const std::string& other : listed) {
      if (adds_ending(other, name)) found.insert(other);
    }
    if (!found.empty()) return found;
  }
  // Some programs list the file that they searched, and not its tilt series.
  for (const std::string& name : own) {
    for (const std::string& other : listed) {
      if (series_name(other) == name || series_name(other.substr(0, first_ending(other))) == name)
        found.insert(other);
    }
    if (!found.empty()) break;
  }
  return found;
}

}  // namespace voxmill::matching

#include "formats/nexus/reduced_frames.h"

#include <map>

#include "base/error.h"
#include "formats/hdf5/members.h"
#include "hdf5/dataset.h"

namespace voxmill {

std::vector<ReducedFrame> find_reduced_frames(const Address& address, std::string_view kind) {
  if (!address.slice.empty() || !is_file(address.file) || !hdf5::is_hdf5(address.file)) return {};
  std::string inner;
  for (const std::string_view name : split(address.inner, '/')) {
    if (!name.empty()) inner += fmt::format("/{}", name);
  }
  const hdf5::Object root = hdf5::Object::root(address.file);
  std::map<std::string, std::vector<ReducedFrame>> groups;
  for (const Member& member : list_members(root)) {
    const std::string group = member.parent();
    if (!is_below(group, inner) || !group.ends_with(fmt::format("/{}", kind))) continue;
    if (const auto position = to_integer(member.name()))
      groups[group].push_back({member.path, *position});
  }
  if (groups.empty()) return {};
  auto& [path, frames] = *groups.begin();
  if (groups.size() > 1) {
    fail(ErrorKind::mismatch,
         "it holds the {} of {} scans, from {} to {}. Name one after the file, as in ::{}.", kind,
         groups.size(), path, groups.rbegin()->first, path);
  }
  std::ranges::sort(frames, {}, &ReducedFrame::position);
  const hdf5::Object group = root.at(path);
  for (const auto& [name, field] : {std::pair("machine_electric_current", &ReducedFrame::current),
                                    std::pair("machine_current", &ReducedFrame::current),
                                    std::pair("count_time", &ReducedFrame::exposure)}) {
    if (!group.has(name) || !group.at(name).numeric_shape()) continue;
    const std::vector<double> values = hdf5::read_numbers(group.at(name));
    const auto is_set = [](double value) { return value > 0 && std::isfinite(value); };
    if (values.size() != frames.size() || !std::ranges::all_of(values, is_set)) continue;
    for (std::size_t i = 0; i < values.size(); ++i) frames[i].*field = values[i];
  }
  return std::move(frames);
}

}  // namespace voxmill

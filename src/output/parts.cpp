#include "voxmill/parts.h"

#include "base/fingerprint.h"
#include "output/target.h"
#include "store/journal.h"
#include "store/remote/remote.h"

namespace voxmill {

std::optional<Part> find_parts(const std::filesystem::path& output) {
  Path path = without_trailing_slash(output);
  if (!is_url(path)) path = behind_link(path);
  std::vector<Path> places{is_url(path) ? path / Target::remote_journal
                                        : Path(path.native() + ".partial")};
  // Labels, new levels and the searches of many tomograms are staged in other places.
  if (!is_url(path) && parent_folder(path).filename() == "labels")
    places.emplace_back(parent_folder(path).native() + ".partial");
  for (const std::string& name : is_folder(path) ? list_folder(path) : std::vector<std::string>()) {
    if (name.ends_with(".partial") && name != "labels.partial") places.push_back(path / name);
  }
  for (const Path& place : places) {
    const auto found = is_url(place) || is_folder(place)
                           ? read_unfinished(*open_writable_store(place))
                           : std::nullopt;
    if (found && found->parts > 0) return Part{found->parts, found->parts, found->recipe};
  }
  return std::nullopt;
}

}  // namespace voxmill

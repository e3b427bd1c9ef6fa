#include "base/fingerprint.h"

#include <sys/stat.h>

#include <deque>
#include <set>

#include "base/text.h"

namespace voxmill {

std::string digest(std::string_view bytes) {
  // FNV-1a.
  std::uint64_t hash = 0xcbf29ce484222325U;
  for (const char byte : bytes) hash = (hash ^ static_cast<std::uint8_t>(byte)) * 0x100000001b3U;
  return fmt::format("{:016x}", hash);
}

bool is_url(const Path& path) {
  const std::string start = to_lower(std::string_view(path.native()).substr(0, 8));
  return start.starts_with("http://") || start.starts_with("https://") ||
         start.starts_with("s3://");
}

Path full_name(const Path& path) {
  if (path.empty() || is_url(path)) return path;
  std::error_code error;
  const Path resolved = std::filesystem::weakly_canonical(std::filesystem::absolute(path), error);
  return without_trailing_slash(error ? std::filesystem::absolute(path) : resolved);
}

std::string stamp_of(const std::vector<Path>& paths, std::size_t most_entries) {
  // A folder may have millions of chunks, and a string takes far less memory than a path.
  std::deque<std::string> waiting(paths.begin(), paths.end());
  std::set<std::pair<dev_t, ino_t>> followed;
  std::string stamp;
  for (; !waiting.empty(); waiting.pop_front()) {
    const Path path = waiting.front();
    struct stat status{};
    if (::lstat(path.c_str(), &status) != 0) continue;
    const bool is_link = S_ISLNK(status.st_mode);
    if (is_link && ::stat(path.c_str(), &status) != 0) continue;
    if (!S_ISDIR(status.st_mode)) {
      stamp = digest(fmt::format("{} {} {} {} {}", stamp, path.filename().native(), status.st_size,
                                 status.st_mtim.tv_sec, status.st_mtim.tv_nsec));
      continue;
    }
    // Links may lead round in a circle. Those that the caller has named cannot.
    if (is_link && std::ranges::count(paths, path) == 0 &&
        !followed.emplace(status.st_dev, status.st_ino).second)
      continue;
    std::vector<std::string> names = list_folder(path);
    std::erase_if(names, [](const std::string& name) { return name.ends_with(".partial"); });
    std::ranges::sort(names);
    names.resize(std::min(names.size(), most_entries));
    most_entries -= names.size();
    for (const std::string& name : names) waiting.push_back(path / name);
  }
  return stamp;
}

}  // namespace voxmill

#include "store/permissions.h"

#include <sys/stat.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/xattr.h>
#endif

#include <deque>

namespace voxmill {
namespace {

constexpr std::array list_names{"system.posix_acl_access", "system.posix_acl_default"};

struct Access {
  bool is_folder = false;
  mode_t mode = 0;
  uid_t owner = 0;
  gid_t group = 0;
  std::array<std::string, list_names.size()> lists;  ///< Empty where there is none.

  bool operator==(const Access&) const = default;
};

/// Returns nothing unless the path is a plain file or a folder.
std::optional<Access> access_of(const Path& path) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0 || !(S_ISDIR(status.st_mode) || S_ISREG(status.st_mode)))
    return std::nullopt;
  Access access{S_ISDIR(status.st_mode), status.st_mode & 0777U, status.st_uid, status.st_gid};
  if (access.is_folder) access.mode |= S_IRWXU | (status.st_mode & (S_ISGID | S_ISVTX));
#ifdef __linux__
  for (std::size_t i = 0; i < (access.is_folder ? list_names.size() : 1); ++i) {
    const ssize_t size = ::lgetxattr(path.c_str(), list_names.at(i), nullptr, 0);
    if (size <= 0) continue;
    std::string list(size, '\0');
    if (::lgetxattr(path.c_str(), list_names.at(i), list.data(), list.size()) == size)
      access.lists.at(i) = std::move(list);
  }
#endif
  return access;
}

/// Failures are passed over: many file systems have no owners or modes to set.
void set_access(const Path& path, const Access& now, const Access& wanted) {
  mode_t mode = wanted.mode;
  const bool has_group = ::lchown(path.c_str(), wanted.owner, wanted.group) == 0 ||
                         ::lchown(path.c_str(), now.owner, wanted.group) == 0 ||
                         now.group == wanted.group;
  // Another group must not gain what was granted to the old one alone.
  if (!has_group) mode &= ~mode_t{S_IRWXG} | ((mode & S_IRWXO) << 3U);
#ifdef __linux__
  for (std::size_t i = 0; i < list_names.size(); ++i) {
    const std::string& list = wanted.lists.at(i);
    if (list == now.lists.at(i)) continue;
    if (list.empty()) {
      ::lremovexattr(path.c_str(), list_names.at(i));
    } else {
      ::lsetxattr(path.c_str(), list_names.at(i), list.data(), list.size(), 0);
    }
  }
#endif
  ::chmod(path.c_str(), mode);
}

}  // namespace

void keep_permissions(const Path& old, const Path& fresh) {
  // Most outputs have the permissions that new files get anyway. If this many entries from the top
  // do, the chunks below them are not looked at.
  Index entries_to_try = 256;
  bool differs = false;
  std::optional<Access> last_folder;
  std::optional<Access> last_file;
  const auto visit = [&](const Path& from, const Path& to) {
    const std::optional<Access> now = access_of(to);
    if (!now) return false;
    std::optional<Access>& model = now->is_folder ? last_folder : last_file;
    if (auto before = access_of(from); before && before->is_folder == now->is_folder)
      model = std::move(before);
    --entries_to_try;
    if (model && *model != *now) {
      differs = true;
      set_access(to, *now, *model);
    }
    return now->is_folder;
  };
  if (!visit(old, fresh) || !last_folder) return;
  // The new output may have no file of the same name, as when the version of Zarr changes.
  std::error_code error;
  for (std::filesystem::directory_iterator it(old, error), end; !error && it != end && !last_file;
       it.increment(error)) {
    if (is_file(it->path())) last_file = access_of(it->path());
  }
  for (std::deque<Path> waiting{Path()}; !waiting.empty(); waiting.pop_front()) {
    for (const std::string& name : list_folder(fresh / waiting.front())) {
      if (!differs && entries_to_try <= 0) return;
      const Path key = waiting.front() / name;
      if (visit(old / key, fresh / key)) waiting.push_back(key);
    }
  }
}

}  // namespace voxmill

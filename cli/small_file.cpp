#include "small_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <utility>

#include "voxmill/error.h"

namespace voxmill::cli {
namespace {

namespace fs = std::filesystem;

void require(bool succeeded, const fs::path& path) {
  if (succeeded) return;
  const std::string reason = std::generic_category().message(errno);
  throw Error(ErrorKind::io, fmt::format("{}: cannot write it: {}.", path.native(), reason));
}

class Descriptor {
 public:
  Descriptor(const fs::path& path, int flags)
      : number_(::open(path.c_str(), flags | O_CLOEXEC, 0666)) {
    require(number_ >= 0, path);
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { ::close(number_); }

  int number() const { return number_; }
  /// EINVAL: this file system has nothing to sync.
  bool sync() const { return ::fsync(number_) == 0 || errno == EINVAL; }

  /// False if another process has it, or has moved it since it was opened.
  bool lock(const fs::path& path) const {
    struct stat own{};
    struct stat named{};
    return (::flock(number_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) &&
           ::fstat(number_, &own) == 0 && ::stat(path.c_str(), &named) == 0 &&
           own.st_ino == named.st_ino;
  }

 private:
  int number_;
};

bool is_present(const fs::path& path) {
  std::error_code ignored;
  return exists(symlink_status(path, ignored));
}

/// A file that ends within `start` counts, as a killed run may leave it.
bool begins_with(const fs::path& path, std::string_view start) {
  if (std::error_code ignored; !is_regular_file(path, ignored)) return false;
  std::ifstream file(path);
  std::string text(start.size(), '\0');
  text.resize(file.read(text.data(), std::ssize(text)).gcount());
  return file.is_open() && start.starts_with(text);
}

/// Gives the new file the old one's permissions, as far as this user and the file system allow.
void keep_permissions(const fs::path& old, const Descriptor& fresh) {
  struct stat status{};
  if (::lstat(old.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return;
  mode_t mode = status.st_mode & 0777U;
  // Another group must not gain what was granted to the old one alone.
  if (::fchown(fresh.number(), status.st_uid, status.st_gid) != 0 &&
      ::fchown(fresh.number(), ::geteuid(), status.st_gid) != 0)
    mode &= ~mode_t{S_IRWXG} | ((mode & S_IRWXO) << 3U);
  ::fchmod(fresh.number(), mode);
}

fs::path draft_of(const fs::path& path) {
  return path.native() + ".partial";
}

}  // namespace

void check_small_file(const fs::path& path, std::string_view start, bool overwrite) {
  const std::string& name = path.native();
  if (is_present(path) && !overwrite)
    throw Error(ErrorKind::exists, name + ": it exists already. Pass --overwrite to replace it.");
  if (is_present(path) && !begins_with(path, start))
    throw Error(ErrorKind::exists, name +
                                       ": it is of another kind than voxmill writes, so it is not "
                                       "replaced. Choose another output.");
  if (const fs::path draft = draft_of(path);
      is_present(draft) && (is_symlink(draft) || !begins_with(draft, start)))
    throw Error(ErrorKind::exists,
                draft.native() + ": voxmill needs this name for unfinished output. Move it away.");
  if (::access(absolute(path).parent_path().c_str(), W_OK) != 0)
    throw Error(ErrorKind::io, name + ": its folder is missing, or cannot be written to.");
}

void save_small_file(const fs::path& path, std::string_view text, std::string_view start) {
  check_small_file(path, start, true);
  const fs::path draft = draft_of(path);
  const Descriptor file(draft, O_RDWR | O_CREAT | O_NOFOLLOW);
  if (!file.lock(draft))
    throw Error(ErrorKind::exists,
                draft.native() + ": another voxmill is writing this output. Wait for it to end.");
  try {
    require(::ftruncate(file.number(), 0) == 0, path);
    while (!text.empty()) {
      const ssize_t count = ::write(file.number(), text.data(), text.size());
      require(count >= 0 || errno == EINTR, path);
      text.remove_prefix(std::max<ssize_t>(count, 0));
    }
    keep_permissions(path, file);
    require(file.sync() && ::rename(draft.c_str(), path.c_str()) == 0, path);
  } catch (const Error&) {
    ::unlink(draft.c_str());
    throw;
  }
  require(Descriptor(absolute(path).parent_path(), O_RDONLY).sync(), path);
}

}  // namespace voxmill::cli

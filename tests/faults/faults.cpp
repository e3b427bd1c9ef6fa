// Preloaded into a program, this numbers its calls that change files, and makes one go wrong.
//
//   FAULT_FOLDER  an absolute path without links; only calls on what lies below it count
//   FAULT_LOG     gets a line for each: "call<TAB>path<TAB>other path", after "!" if it was hit
//   FAULT         "once": that call fails with EIO
//                 "full": it and all later ones that need room fail with ENOSPC
//                 "kill", "stop": the process gets that signal before the call
//                 "shrink": reads count instead, and the file is cut off within that one
//   FAULT_AT      the number of the call, from 0
//   FAULT_TARGET  if set, only those calls count whose other path has this text in it
//   FAULT_NO_EXCHANGE  if set, the file system cannot swap two names
//
// Syncs are logged but not done. The flusher's file is left alone, since a clock times its calls.

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string>
#include <string_view>

// The C library's headers declare these names in ways that vary, so each is given as a symbol.
#define REPLACE(result, name, ...)                               \
  extern "C" result replaced_##name(__VA_ARGS__) __asm__(#name); \
  extern "C" result replaced_##name(__VA_ARGS__)
#define REAL(name) reinterpret_cast<decltype(&replaced_##name)>(::dlsym(RTLD_NEXT, #name))

namespace {

std::string_view setting(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string path_of(int descriptor) {
  const std::string link =
      descriptor == AT_FDCWD ? "/proc/self/cwd" : "/proc/self/fd/" + std::to_string(descriptor);
  std::array<char, 4096> path{};
  return ::readlink(link.c_str(), path.data(), path.size() - 1) > 0 ? path.data() : "";
}

std::string path_of(const char* name, int folder = AT_FDCWD) {
  return name[0] == '/' ? name : path_of(folder) + "/" + name;
}

bool counts(const std::string& path) {
  const std::string_view folder = setting("FAULT_FOLDER");
  return !folder.empty() && path.starts_with(folder) && !path.ends_with(".partial/flush");
}

void log_line(const std::string& line) {
  // The library's streams do not call the functions below by their names.
  if (std::FILE* const file = std::fopen(std::string(setting("FAULT_LOG")).c_str(), "ae")) {
    std::fputs((line + "\n").c_str(), file);
    reinterpret_cast<int (*)(std::FILE*)>(::dlsym(RTLD_NEXT, "fclose"))(file);
  }
}

enum class Fate : char { passes, fails, falls_short };

/// Sets errno for a call that is to fail.
Fate meet(std::string_view call, const std::string& path, const std::string& other = {}) {
  const std::string_view fault = setting("FAULT");
  if ((call == "read") != (fault == "shrink") || !counts(path)) return Fate::passes;
  if (other.find(setting("FAULT_TARGET")) == std::string::npos) return Fate::passes;
  static std::mutex mutex;
  static long next = 0;
  const std::scoped_lock lock(mutex);
  const long at =
      fault.empty() ? -1 : std::strtol(std::string(setting("FAULT_AT")).c_str(), nullptr, 10);
  const long number = next++;
  const bool needs_room = call != "remove" && call != "lock";
  const bool is_hit = number == at || (fault == "full" && number > at && needs_room);
  log_line((is_hit ? "!" : "") + std::string(call) + "\t" + path + "\t" + other);
  if (!is_hit) return Fate::passes;
  if (fault == "kill" || fault == "stop") {
    std::raise(fault == "kill" ? SIGKILL : SIGSTOP);
    return Fate::passes;
  }
  errno = fault == "full" ? ENOSPC : EIO;
  return fault == "full" && call == "write" && number == at ? Fate::falls_short : Fate::fails;
}

bool fails(std::string_view call, const std::string& path, const std::string& other = {}) {
  return meet(call, path, other) != Fate::passes;
}

bool is_for_writing(int descriptor) {
  return (::fcntl(descriptor, F_GETFL) & O_ACCMODE) != O_RDONLY;
}

template <class Write>
ssize_t write_some(int descriptor, std::size_t size, const Write& write) {
  const Fate fate = meet("write", path_of(descriptor));
  if (fate == Fate::passes) return write(size);
  return fate == Fate::falls_short && size > 1 ? write(size / 2) : -1;
}

template <class Close>
int close_file(int descriptor, const Close& close) {
  const bool is_hit = is_for_writing(descriptor) && fails("close", path_of(descriptor));
  const int code = errno;
  const int result = close();
  if (is_hit) errno = code;
  return is_hit ? -1 : result;
}

int sync_file(std::string_view call, int descriptor) {
  return fails(call, path_of(descriptor)) ? -1 : 0;
}

/// Reads that go past the end of the file are cut within what there is.
void before_read(int descriptor, off_t offset, std::size_t size) {
  if (setting("FAULT") != "shrink") return;
  const std::string path = path_of(descriptor);
  if (!counts(path)) return;
  const off_t here = ::lseek(descriptor, 0, SEEK_CUR);
  const off_t end = ::lseek(descriptor, 0, SEEK_END);
  ::lseek(descriptor, here, SEEK_SET);
  const off_t start = offset < 0 ? here : offset;
  const off_t length = std::min(static_cast<off_t>(size), end - start);
  if (length > 0 && fails("read", path) && ::truncate(path.c_str(), start + length / 2) != 0)
    std::abort();
}

}  // namespace

// These have twins with 64 in their names.
#define REPLACE_BOTH(name)                                                                        \
  REPLACE(int, open##name, const char* path, int flags, ...) {                                    \
    std::va_list rest;                                                                            \
    va_start(rest, flags);                                                                        \
    const int mode = (flags & O_CREAT) != 0 ? va_arg(rest, int) : 0;                              \
    va_end(rest);                                                                                 \
    if ((flags & O_ACCMODE) != O_RDONLY && fails("create", path_of(path))) return -1;             \
    return REAL(open##name)(path, flags, mode);                                                   \
  }                                                                                               \
  REPLACE(ssize_t, pwrite##name, int descriptor, const void* data, std::size_t size, off_t at) {  \
    return write_some(descriptor, size, [&](std::size_t some) {                                   \
      return REAL(pwrite##name)(descriptor, data, some, at);                                      \
    });                                                                                           \
  }                                                                                               \
  REPLACE(ssize_t, pread##name, int descriptor, void* data, std::size_t size, off_t at) {         \
    before_read(descriptor, at, size);                                                            \
    return REAL(pread##name)(descriptor, data, size, at);                                         \
  }                                                                                               \
  REPLACE(int, ftruncate##name, int descriptor, off_t size) {                                     \
    return fails("truncate", path_of(descriptor)) ? -1 : REAL(ftruncate##name)(descriptor, size); \
  }

REPLACE_BOTH()
REPLACE_BOTH(64)

REPLACE(ssize_t, read, int descriptor, void* data, std::size_t size) {
  before_read(descriptor, -1, size);
  return REAL(read)(descriptor, data, size);
}

REPLACE(ssize_t, write, int descriptor, const void* data, std::size_t size) {
  return write_some(descriptor, size,
                    [&](std::size_t some) { return REAL(write)(descriptor, data, some); });
}

REPLACE(std::size_t, fwrite, const void* data, std::size_t size, std::size_t count,
        std::FILE* file) {
  return fails("write", path_of(::fileno(file))) ? 0 : REAL(fwrite)(data, size, count, file);
}

REPLACE(int, close, int descriptor) {
  return close_file(descriptor, [&] { return REAL(close)(descriptor); });
}

REPLACE(int, fclose, std::FILE* file) {
  return close_file(::fileno(file), [&] { return REAL(fclose)(file); });
}

REPLACE(int, fsync, int descriptor) {
  return sync_file("sync", descriptor);
}

REPLACE(int, syncfs, int descriptor) {
  return sync_file("syncfs", descriptor);
}

REPLACE(int, flock, int descriptor, int operation) {
  if (fails("lock", path_of(descriptor))) return -1;
  if (REAL(flock)(descriptor, operation | LOCK_NB) == 0) return 0;
  if ((operation & LOCK_NB) != 0) return -1;
  log_line("wait\t" + path_of(descriptor) + "\t");
  return REAL(flock)(descriptor, operation);
}

REPLACE(int, mkdir, const char* path, mode_t mode) {
  return fails("mkdir", path_of(path)) ? -1 : REAL(mkdir)(path, mode);
}

REPLACE(int, link, const char* from, const char* to) {
  return fails("link", path_of(to), path_of(from)) ? -1 : REAL(link)(from, to);
}

REPLACE(int, rename, const char* from, const char* to) {
  return fails("rename", path_of(from), path_of(to)) ? -1 : REAL(rename)(from, to);
}

REPLACE(int, remove, const char* path) {
  return fails("remove", path_of(path)) ? -1 : REAL(remove)(path);
}

REPLACE(int, rmdir, const char* path) {
  return fails("remove", path_of(path)) ? -1 : REAL(rmdir)(path);
}

REPLACE(int, unlink, const char* path) {
  return fails("remove", path_of(path)) ? -1 : REAL(unlink)(path);
}

REPLACE(int, unlinkat, int folder, const char* name, int flags) {
  return fails("remove", path_of(name, folder)) ? -1 : REAL(unlinkat)(folder, name, flags);
}

REPLACE(long, syscall, long number, ...) {
  std::va_list rest;
  va_start(rest, number);
  std::array<char*, 6> words{};
  for (char*& word : words) word = va_arg(rest, char*);
  va_end(rest);
  if (number == SYS_renameat2) {
    errno = EINVAL;
    if (!setting("FAULT_NO_EXCHANGE").empty() ||
        fails("exchange", path_of(words[1]), path_of(words[3])))
      return -1;
  }
  return REAL(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

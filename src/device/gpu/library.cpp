#include "device/gpu/library.h"

#include <dlfcn.h>
#include <glob.h>
#include <unistd.h>

#include <atomic>

#include "base/error.h"
#include "base/file.h"
#include "base/process/system.h"
#include "device/gpu/runtime.h"

namespace voxmill::gpu {
namespace {

/// The process that has loaded a driver.
std::atomic<pid_t> loader = 0;

std::vector<std::string> matches(const Path& pattern) {
  glob_t found{};
  std::vector<std::string> paths;
  if (::glob(pattern.c_str(), 0, nullptr, &found) == 0)
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  ::globfree(&found);
  return paths;
}

/// The folder of the command, or of the Python module.
Path own_folder() {
  Dl_info own{};
  const bool is_module = ::dladdr(&loader, &own) != 0 && Path(own.dli_fname).extension() == ".so";
  std::error_code ignored;
  return (is_module ? Path(own.dli_fname)
                    : std::filesystem::read_symlink("/proc/self/exe", ignored))
      .parent_path();
}

/// The folders to search, in order. An empty path stands for the system's loader.
std::vector<Path> search_folders() {
  std::vector<Path> folders;
  const std::string named = environment("VOXMILL_GPU_LIBRARIES");
  for (const std::string_view folder : split(named, ':')) {
    if (!folder.empty()) folders.emplace_back(folder);
  }
  folders.emplace_back();
  for (const char* const wheels : {"../nvidia/*/lib", "../lib/python3*/site-packages/nvidia/*/lib"})
    std::ranges::move(matches(own_folder() / wheels), std::back_inserter(folders));
  for (const std::string& root : {environment("CONDA_PREFIX"), environment("CUDA_HOME"),
                                  environment("CUDA_PATH"), std::string("/usr/local/cuda")}) {
    if (!root.empty()) folders.insert(folders.end(), {Path(root) / "lib", Path(root) / "lib64"});
  }
  return folders;
}

}  // namespace

bool has_inherited_drivers() {
  return loader != 0 && loader != ::getpid();
}

void require_own_drivers() {
  if (!has_inherited_drivers()) return;
  fail(ErrorKind::invalid_argument,
       "a GPU driver was loaded before this process was forked, and cannot work here. Start "
       "workers with spawn, not with fork.");
}

Library::Library(const std::vector<std::string>& names, std::string_view advice) {
  std::string cause = fmt::format("{} was not found", fmt::join(names, " or "));
  for (const Path& folder : search_folders()) {
    for (const std::string& name : names) {
      if (!folder.empty() && !is_file(folder / name)) continue;
      name_ = name;
      handle_ = ::dlopen((folder / name).c_str(), RTLD_NOW | RTLD_LOCAL);
      if (handle_ == nullptr && !folder.empty()) cause = ::dlerror();
      if (handle_ == nullptr) continue;
      loader = ::getpid();
      // NVRTC later asks the system's loader for this, which does not know the folder.
      if (!folder.empty() && name.starts_with("libnvrtc.")) {
        for (const std::string& path : matches(folder / "libnvrtc-builtins.so.*"))
          ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
      }
      return;
    }
  }
  fail(ErrorKind::not_found, "{}. {}", cause, advice);
}

void* Library::find(const char* name) const {
  void* const symbol = ::dlsym(handle_, name);
  if (symbol == nullptr)
    fail(ErrorKind::unsupported, "{} is too old: it has no {}. Upgrade it.", name_, name);
  return symbol;
}

}  // namespace voxmill::gpu

#pragma once

#include <filesystem>

#include "base/box.h"

namespace voxmill {

/// Empty if the variable is not set.
std::string environment(const char* name);

/// The cores that this process may run on.
int usable_cores();

/// The machine's memory, or the lowest limit of the process's cgroup and its ancestors if that is
/// less. `root` is where /proc and /sys are found.
Index usable_memory(const std::filesystem::path& root = "/");

/// The process's resident size now; 0 where the system does not tell.
Index resident_memory();

}  // namespace voxmill

#pragma once

#include <string>

namespace voxmill::gpu::cuda {

/// Throws if NVRTC cannot compile for a card of `capability`.
void check_capability(int capability);

/// What cuModuleLoadData takes, for a card of `capability`, such as 90. It is kept in the user's
/// cache folder under all that it depends on.
std::string compile_module(const std::string& source, int capability);

}  // namespace voxmill::gpu::cuda

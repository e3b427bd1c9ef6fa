#pragma once

#include <string>

namespace voxmill::gpu::cuda {

/// Throws if NVRTC cannot compile for a card of `capability`.
void check_capability(int capability);

/// Compiles code for cuModuleLoadData, for a card of `capability`, such as 90. The code is kept in
/// the user's cache folder, with all that it depends on as its key.
std::string compile_module(const std::string& source, int capability);

}  // namespace voxmill::gpu::cuda

#pragma once

#include <string>

namespace voxmill::gpu::cuda {

/// What cuModuleLoadData takes, for a card of `capability`, such as 90. It is kept in the user's
/// cache folder under all that it depends on.
std::string compile_module(const std::string& source, int capability);

}  // namespace voxmill::gpu::cuda

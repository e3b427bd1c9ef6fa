#include "device/gpu/cuda_api.h"

#include "base/error.h"
#include "device/gpu/library.h"

#define VOXMILL_BIND(name, parameters) library.bind(calls.name, #name);

namespace voxmill::gpu::cuda {
namespace {

constexpr int oldest_release = 12;

/// The latest release of CUDA whose code the driver can run.
int driver_release() {
  int version = 0;
  driver().cuDriverGetVersion(&version);
  if (version / 1000 < oldest_release) {
    fail(ErrorKind::unsupported, "the driver is for CUDA {}. Upgrade it to one for {} or later.",
         version / 1000, oldest_release);
  }
  return version / 1000;
}

/// The number in a library's name is that of its CUDA release, less `behind`.
Library load(std::string_view name, int behind, std::string_view package) {
  std::vector<std::string> names;
  for (int release = driver_release(); release >= oldest_release; --release)
    names.push_back(fmt::format("lib{}.so.{}", name, release - behind));
  return {names, fmt::format(
                     "Install it with pip install {}, or name its folder in VOXMILL_GPU_LIBRARIES.",
                     package)};
}

}  // namespace

const Driver& driver() {
  static const Driver bound = [] {
    const Library library({"libcuda.so.1"}, "It comes with NVIDIA's driver.");
    Driver calls;
    VOXMILL_CUDA_CALLS(VOXMILL_BIND)
    return calls;
  }();
  return bound;
}

const Nvrtc& nvrtc() {
  static const Nvrtc bound = [] {
    const Library library = load("nvrtc", 0, "nvidia-cuda-nvrtc-cu12");
    Nvrtc calls;
    VOXMILL_NVRTC_CALLS(VOXMILL_BIND)
    return calls;
  }();
  return bound;
}

const Cufft& cufft() {
  static const Cufft bound = [] {
    const Library library = load("cufft", 1, "nvidia-cufft-cu12");
    Cufft calls;
    VOXMILL_CUFFT_CALLS(VOXMILL_BIND)
    return calls;
  }();
  return bound;
}

#undef VOXMILL_BIND

}  // namespace voxmill::gpu::cuda

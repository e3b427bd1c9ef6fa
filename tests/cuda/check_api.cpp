// voxmill declares what it uses of CUDA itself. This compiles only if NVIDIA's headers agree.

#include <cuda.h>
#include <cufft.h>
#include <nvrtc.h>

#include <type_traits>

#include "device/gpu/cuda_api.h"

namespace voxmill::gpu::cuda {
namespace {

/// The type that we pass in place of theirs, and that the calling convention treats alike.
template <class T>
using Passed = std::conditional_t<
    std::is_enum_v<T> && sizeof(T) == sizeof(int), int,
    std::conditional_t<std::is_same_v<T, cufftComplex*> || std::is_same_v<T, cufftDoubleComplex*>,
                       void*, T>>;

template <class Result, class... Parameters>
auto as_we_call(Result (*)(Parameters...)) -> Passed<Result> (*)(Passed<Parameters>...);

// NOLINTBEGIN(bugprone-macro-parentheses)
#define CHECK_CALL(name, parameters) \
  static_assert(std::is_same_v<decltype(as_we_call(&::name)), int(*) parameters>, #name);
#define CHECK_CONSTANT(name, value, theirs) static_assert(name == theirs, #theirs);
// NOLINTEND(bugprone-macro-parentheses)

VOXMILL_CUDA_CALLS(CHECK_CALL)
VOXMILL_NVRTC_CALLS(CHECK_CALL)
VOXMILL_CUFFT_CALLS(CHECK_CALL)
VOXMILL_CUDA_CONSTANTS(CHECK_CONSTANT)
static_assert(CUDA_SUCCESS == 0 && NVRTC_SUCCESS == 0 && CUFFT_SUCCESS == 0);

}  // namespace
}  // namespace voxmill::gpu::cuda

#pragma once

#include <cstddef>

// This declares what we use of NVIDIA's driver, of NVRTC and of cuFFT, so that building needs none
// of their headers. tests/cuda/check_api.cpp compares each line with those.

struct CUctx_st;
struct CUevent_st;
struct CUfunc_st;
struct CUmod_st;
struct CUstream_st;
struct _nvrtcProgram;  // NOLINT(bugprone-reserved-identifier)

namespace voxmill::gpu::cuda {

using Context = CUctx_st*;
using Event = CUevent_st*;
using Function = CUfunc_st*;
using Module = CUmod_st*;
using Queue = CUstream_st*;
using Unit = _nvrtcProgram*;
using Address = unsigned long long;
using Size = std::size_t;
using Long = long long;

// Every call returns a status, which is 0 for success. Enumerations are passed as int.

// clang-format off
#define VOXMILL_CUDA_CALLS(X)                                                                      \
  X(cuInit, (unsigned))                                                                            \
  X(cuDriverGetVersion, (int*))                                                                    \
  X(cuGetErrorString, (int, const char**))                                                         \
  X(cuDeviceGetCount, (int*))                                                                      \
  X(cuDeviceGet, (int*, int))                                                                      \
  X(cuDeviceGetName, (char*, int, int))                                                            \
  X(cuDeviceGetAttribute, (int*, int, int))                                                        \
  X(cuDeviceTotalMem_v2, (Size*, int))                                                             \
  X(cuDevicePrimaryCtxRetain, (Context*, int))                                                     \
  X(cuCtxPushCurrent_v2, (Context))                                                                \
  X(cuCtxPopCurrent_v2, (Context*))                                                                \
  X(cuMemGetInfo_v2, (Size*, Size*))                                                               \
  X(cuMemAlloc_v2, (Address*, Size))                                                               \
  X(cuMemFree_v2, (Address))                                                                       \
  X(cuMemHostAlloc, (void**, Size, unsigned))                                                      \
  X(cuMemFreeHost, (void*))                                                                        \
  X(cuMemcpyHtoDAsync_v2, (Address, const void*, Size, Queue))                                     \
  X(cuMemcpyDtoHAsync_v2, (void*, Address, Size, Queue))                                           \
  X(cuMemcpyDtoDAsync_v2, (Address, Address, Size, Queue))                                         \
  X(cuPointerGetAttribute, (void*, int, Address))                                                  \
  X(cuStreamCreate, (Queue*, unsigned))                                                            \
  X(cuStreamSynchronize, (Queue))                                                                  \
  X(cuStreamDestroy_v2, (Queue))                                                                   \
  X(cuEventCreate, (Event*, unsigned))                                                             \
  X(cuEventRecord, (Event, Queue))                                                                 \
  X(cuEventSynchronize, (Event))                                                                   \
  X(cuEventDestroy_v2, (Event))                                                                    \
  X(cuModuleLoadData, (Module*, const void*))                                                      \
  X(cuModuleGetFunction, (Function*, Module, const char*))                                         \
  X(cuLaunchKernel, (Function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,         \
                     unsigned, Queue, void**, void**))

#define VOXMILL_NVRTC_CALLS(X)                                                                     \
  X(nvrtcVersion, (int*, int*))                                                                    \
  X(nvrtcGetNumSupportedArchs, (int*))                                                             \
  X(nvrtcGetSupportedArchs, (int*))                                                                \
  X(nvrtcCreateProgram, (Unit*, const char*, const char*, int, const char* const*,                 \
                         const char* const*))                                                      \
  X(nvrtcCompileProgram, (Unit, int, const char* const*))                                          \
  X(nvrtcGetProgramLogSize, (Unit, Size*))                                                         \
  X(nvrtcGetProgramLog, (Unit, char*))                                                             \
  X(nvrtcGetCUBINSize, (Unit, Size*))                                                              \
  X(nvrtcGetCUBIN, (Unit, char*))                                                                  \
  X(nvrtcGetPTXSize, (Unit, Size*))                                                                \
  X(nvrtcGetPTX, (Unit, char*))                                                                    \
  X(nvrtcDestroyProgram, (Unit*))

#define VOXMILL_CUFFT_CALLS(X)                                                                     \
  X(cufftCreate, (int*))                                                                           \
  X(cufftSetAutoAllocation, (int, int))                                                            \
  X(cufftMakePlanMany64, (int, int, Long*, Long*, Long, Long, Long*, Long, Long, int, Long, Size*)) \
  X(cufftSetWorkArea, (int, void*))                                                                \
  X(cufftSetStream, (int, Queue))                                                                  \
  X(cufftExecC2C, (int, void*, void*, int))                                                        \
  X(cufftExecZ2Z, (int, void*, void*, int))                                                        \
  X(cufftDestroy, (int))

#define VOXMILL_CUDA_CONSTANTS(X)                                                                  \
  X(out_of_memory, 2, CUDA_ERROR_OUT_OF_MEMORY)                                                    \
  X(not_initialised, 3, CUDA_ERROR_NOT_INITIALIZED)                                                \
  X(stub_library, 34, CUDA_ERROR_STUB_LIBRARY)                                                     \
  X(no_device, 100, CUDA_ERROR_NO_DEVICE)                                                          \
  X(most_threads, 1, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)                                    \
  X(shared_memory, 8, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)                             \
  X(warp_size, 10, CU_DEVICE_ATTRIBUTE_WARP_SIZE)                                                  \
  X(multiprocessors, 16, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)                                 \
  X(integrated, 18, CU_DEVICE_ATTRIBUTE_INTEGRATED)                                                \
  X(capability_major, 75, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)                            \
  X(capability_minor, 76, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)                            \
  X(pointer_device, 9, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)                                        \
  X(blocking_stream, 0, CU_STREAM_DEFAULT)                                                         \
  X(event_without_timing, 2, CU_EVENT_DISABLE_TIMING)                                              \
  X(fft_out_of_memory, 2, CUFFT_ALLOC_FAILED)                                                      \
  X(fft_single, 0x29, CUFFT_C2C)                                                                   \
  X(fft_double, 0x69, CUFFT_Z2Z)                                                                   \
  X(fft_forward, -1, CUFFT_FORWARD)                                                                \
  X(fft_inverse, 1, CUFFT_INVERSE)

// NOLINTBEGIN(bugprone-macro-parentheses)
#define VOXMILL_DECLARE(name, parameters) int (*name) parameters = nullptr;
struct Driver { VOXMILL_CUDA_CALLS(VOXMILL_DECLARE) };
struct Nvrtc { VOXMILL_NVRTC_CALLS(VOXMILL_DECLARE) };
struct Cufft { VOXMILL_CUFFT_CALLS(VOXMILL_DECLARE) };
#undef VOXMILL_DECLARE

#define VOXMILL_DEFINE(name, value, theirs) inline constexpr int name = value;
VOXMILL_CUDA_CONSTANTS(VOXMILL_DEFINE)
#undef VOXMILL_DEFINE
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on

// Each loads its library, and throws if that is missing.
const Driver& driver();
const Nvrtc& nvrtc();
const Cufft& cufft();

}  // namespace voxmill::gpu::cuda

#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "device/gpu/runtime.h"

namespace voxmill::gpu {

// clang-format off
#define VOXMILL_OPENCL_CALLS(X)                                                                    \
  X(BuildProgram) X(CreateBuffer) X(CreateCommandQueue) X(CreateContext) X(CreateKernel)           \
  X(CreateProgramWithBinary) X(CreateProgramWithSource) X(EnqueueCopyBuffer) X(EnqueueMapBuffer)   \
  X(EnqueueMarkerWithWaitList) X(EnqueueNDRangeKernel) X(EnqueueReadBuffer)                        \
  X(EnqueueUnmapMemObject) X(EnqueueWriteBuffer) X(Finish) X(Flush) X(GetContextInfo)              \
  X(GetDeviceIDs) X(GetDeviceInfo) X(GetMemObjectInfo) X(GetPlatformIDs) X(GetProgramBuildInfo)    \
  X(GetProgramInfo) X(ReleaseCommandQueue) X(ReleaseEvent) X(ReleaseKernel) X(ReleaseMemObject)    \
  X(ReleaseProgram) X(RetainContext) X(SetKernelArg) X(WaitForEvents)
// clang-format on

/// The functions of the system's OpenCL loader, named without their prefix "cl".
struct OpenCl {
#define VOXMILL_DECLARE(name) \
  decltype(&::cl##name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  VOXMILL_OPENCL_CALLS(VOXMILL_DECLARE)
#undef VOXMILL_DECLARE
};

const OpenCl& cl();

bool is_for_cpu(cl_context context);

/// The queue of one of this runtime's streams.
cl_command_queue queue_of(Stream& stream);

/// Why this build has no transforms for OpenCL, or nothing.
std::string_view vkfft_fault();
std::unique_ptr<Fft> plan_vkfft(cl_context context, cl_device_id device, const Shape& shape,
                                bool float64);

}  // namespace voxmill::gpu

#include "base/error.h"
#include "device/gpu/opencl.h"

#ifdef VOXMILL_HAS_VKFFT

#include <clocale>
#include <cmath>
#include <cstring>

namespace voxmill::gpu {
namespace {

/// PoCL 7 repeats a load from local memory after a barrier, by when that holds something else. It
/// leaves volatile loads alone.
cl_program create_program(cl_context context, cl_uint count, const char** texts,
                          const std::size_t* lengths, cl_int* status) {
  if (count != 1 || !is_for_cpu(context))
    return cl().CreateProgramWithSource(context, count, texts, lengths, status);
  const std::string source = "#define __local volatile local\n" + std::string(*texts);
  const char* text = source.c_str();
  return cl().CreateProgramWithSource(context, 1, &text, nullptr, status);
}

}  // namespace
}  // namespace voxmill::gpu

// VkFFT calls OpenCL by name, but that is loaded at run time.
#define clBuildProgram voxmill::gpu::cl().BuildProgram
#define clCreateBuffer voxmill::gpu::cl().CreateBuffer
#define clCreateCommandQueue voxmill::gpu::cl().CreateCommandQueue
#define clCreateKernel voxmill::gpu::cl().CreateKernel
#define clCreateProgramWithBinary voxmill::gpu::cl().CreateProgramWithBinary
#define clCreateProgramWithSource voxmill::gpu::create_program
#define clEnqueueNDRangeKernel voxmill::gpu::cl().EnqueueNDRangeKernel
#define clEnqueueReadBuffer voxmill::gpu::cl().EnqueueReadBuffer
#define clEnqueueWriteBuffer voxmill::gpu::cl().EnqueueWriteBuffer
#define clFinish voxmill::gpu::cl().Finish
#define clGetDeviceInfo voxmill::gpu::cl().GetDeviceInfo
#define clGetProgramBuildInfo voxmill::gpu::cl().GetProgramBuildInfo
#define clGetProgramInfo voxmill::gpu::cl().GetProgramInfo
#define clReleaseCommandQueue voxmill::gpu::cl().ReleaseCommandQueue
#define clReleaseKernel voxmill::gpu::cl().ReleaseKernel
#define clReleaseMemObject voxmill::gpu::cl().ReleaseMemObject
#define clReleaseProgram voxmill::gpu::cl().ReleaseProgram
#define clSetKernelArg voxmill::gpu::cl().SetKernelArg
// VkFFT would change the locale of all threads while it prints numbers. We change only this
// thread's.
#define setlocale(category, locale) nullptr
#define VKFFT_BACKEND 3
#include <vkFFT.h>

namespace voxmill::gpu {
namespace {

void check(VkFFTResult result, std::string_view action) {
  if (result == VKFFT_SUCCESS) return;
  fail(result == VKFFT_ERROR_FAILED_TO_ALLOCATE ? ErrorKind::memory : ErrorKind::io,
       "VkFFT failed to {} on this OpenCL device (error {}). Pass `device=cpu`.", action,
       static_cast<int>(result));
}

class VkFft final : public Fft {
 public:
  VkFft(cl_context context, cl_device_id device, const Shape& shape, bool float64)
      : context_(context), device_(device), bytes_(product(shape) * (float64 ? 16 : 8)) {
    VkFFTConfiguration configuration{};
    for (const int axis : {axis_x, axis_y, axis_z}) {
      if (shape[axis] > 1) configuration.size[configuration.FFTdim++] = shape[axis];
    }
    configuration.numberBatches = shape[axis_c];
    configuration.doublePrecision = float64 ? 1 : 0;
    configuration.useLUT = 1;  // a GPU's own sines are too coarse
    configuration.useUint64 = product(shape) >= Index{1} << 31 ? 1 : 0;
    configuration.context = &context_;
    configuration.device = &device_;
    configuration.buffer = &buffer_;
    configuration.bufferSize = &bytes_;
    const locale_t plain = ::newlocale(LC_ALL_MASK, "C", nullptr);
    const locale_t before = ::uselocale(plain);
    const VkFFTResult result = initializeVkFFT(&application_, configuration);
    ::uselocale(before);
    ::freelocale(plain);
    check(result, "plan a transform");
  }

  ~VkFft() override { deleteVkFFT(&application_); }

  Index work_bytes() const override { return 0; }

  void run(Stream& stream, Handle data, Handle /*work*/, bool inverse) override {
    buffer_ = static_cast<cl_mem>(data);
    queue_ = queue_of(stream);
    VkFFTLaunchParams launch{};
    launch.commandQueue = &queue_;
    check(VkFFTAppend(&application_, inverse ? 1 : -1, &launch), "run a transform");
  }

 private:
  // VkFFT keeps the addresses of these.
  cl_context context_;
  cl_device_id device_;
  std::uint64_t bytes_;
  cl_mem buffer_ = nullptr;
  cl_command_queue queue_ = nullptr;
  VkFFTApplication application_{};
};

}  // namespace

std::string_view vkfft_fault() {
  return {};
}

std::unique_ptr<Fft> plan_vkfft(cl_context context, cl_device_id device, const Shape& shape,
                                bool float64) {
  return std::make_unique<VkFft>(context, device, shape, float64);
}

}  // namespace voxmill::gpu

#else

namespace voxmill::gpu {

std::string_view vkfft_fault() {
  return "this voxmill was built without VkFFT, which matching needs on OpenCL. Install "
         "libvkfft-dev and build again.";
}

std::unique_ptr<Fft> plan_vkfft(cl_context /*context*/, cl_device_id /*device*/,
                                const Shape& /*shape*/, bool /*float64*/) {
  throw Error(ErrorKind::unsupported, std::string(vkfft_fault()));
}

}  // namespace voxmill::gpu

#endif

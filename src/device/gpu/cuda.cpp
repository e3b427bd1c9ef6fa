// All work is in the device's primary context, which PyTorch and CuPy use too, on streams that keep
// their order with its default stream.

#include "base/error.h"
#include "device/gpu/cuda_api.h"
#include "device/gpu/cuda_compiler.h"
#include "device/gpu/runtime.h"

namespace voxmill::gpu {
namespace cuda {
namespace {

void check_cuda(int status, std::string_view action) {
  if (status == 0) return;
  if (status == out_of_memory)
    fail(ErrorKind::memory, "the CUDA device has no room to {}. Free some, or pass `device=cpu`.",
         action);
  const char* text = nullptr;
  driver().cuGetErrorString(status, &text);
  fail(ErrorKind::io, "the CUDA driver failed to {}: {} (error {}). Pass `device=cpu`.", action,
       text != nullptr ? text : "it gives no reason", status);
}

void check_fft(int status, std::string_view action) {
  if (status == fft_out_of_memory) check_cuda(out_of_memory, action);
  if (status != 0)
    fail(ErrorKind::io, "cuFFT failed to {} (error {}). Pass `device=cpu`.", action, status);
}

/// Makes a context the thread's for a while, and leaves the caller's as it was. If that fails, so
/// do the calls that follow.
class Current {
 public:
  explicit Current(Context context) : pushed_(driver().cuCtxPushCurrent_v2(context) == 0) {}
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;
  ~Current() {
    Context popped = nullptr;
    if (pushed_) driver().cuCtxPopCurrent_v2(&popped);
  }

 private:
  bool pushed_;
};

Address address_of(Handle handle, Index offset = 0) {
  return std::bit_cast<Address>(handle) + offset;
}

int attribute(int device, int name) {
  int value = 0;
  check_cuda(driver().cuDeviceGetAttribute(&value, name, device), "describe a device");
  return value;
}

int capability_of(int device) {
  return 10 * attribute(device, capability_major) + attribute(device, capability_minor);
}

class CudaStream final : public Stream {
 public:
  CudaStream(Context context, Index group_size) : context_(context), group_size_(group_size) {}

  /// This is no part of the constructor, so that the destructor cleans up after a failure.
  void open() {
    const Current current(context_);
    check_cuda(driver().cuStreamCreate(&queue_, blocking_stream), "make a stream");
    check_cuda(driver().cuMemHostAlloc(&staging_, Accelerator::staging_bytes, 0), "pin memory");
    for (Event& event : events_)
      check_cuda(driver().cuEventCreate(&event, event_without_timing), "make an event");
  }

  ~CudaStream() override {
    const Current current(context_);
    if (queue_ != nullptr) driver().cuStreamSynchronize(queue_);
    for (const Event event : events_) {
      if (event != nullptr) driver().cuEventDestroy_v2(event);
    }
    if (staging_ != nullptr) driver().cuMemFreeHost(staging_);
    if (queue_ != nullptr) driver().cuStreamDestroy_v2(queue_);
  }

  Queue queue() const { return queue_; }

  Bytes staging() override {
    return {static_cast<std::byte*>(staging_), Accelerator::staging_bytes};
  }

  void write(ConstBytes from, Handle to, Index offset) override {
    const Current current(context_);
    check_cuda(
        driver().cuMemcpyHtoDAsync_v2(address_of(to, offset), from.data(), from.size(), queue_),
        "copy voxels");
  }

  void read(Handle from, Index offset, Bytes to) override {
    const Current current(context_);
    check_cuda(
        driver().cuMemcpyDtoHAsync_v2(to.data(), address_of(from, offset), to.size(), queue_),
        "copy voxels");
  }

  void copy(Handle from, Index from_offset, Handle to, Index to_offset, Index size) override {
    const Current current(context_);
    check_cuda(driver().cuMemcpyDtoDAsync_v2(address_of(to, to_offset),
                                             address_of(from, from_offset), size, queue_),
               "copy voxels");
  }

  void launch(Program program, const char* kernel, Index groups,
              std::span<const ConstBytes> arguments) override {
    const Current current(context_);
    Function& function = functions_[{program, kernel}];
    if (function == nullptr)
      check_cuda(driver().cuModuleGetFunction(&function, static_cast<Module>(program), kernel),
                 "find a kernel");
    std::vector<void*> places;
    for (const ConstBytes argument : arguments)
      places.push_back(const_cast<std::byte*>(argument.data()));
    check_cuda(driver().cuLaunchKernel(function, groups, 1, 1, group_size_, 1, 1, 0, queue_,
                                       places.data(), nullptr),
               "run a kernel");
  }

  void mark(int fence) override {
    const Current current(context_);
    check_cuda(driver().cuEventRecord(events_.at(fence), queue_), "mark its work");
  }

  /// An event that was never recorded counts as past.
  void await(int fence) override {
    const Current current(context_);
    check_cuda(driver().cuEventSynchronize(events_.at(fence)), "finish its work");
  }

  void wait() override {
    const Current current(context_);
    check_cuda(driver().cuStreamSynchronize(queue_), "finish its work");
  }

 private:
  Context context_;
  Index group_size_;
  Queue queue_ = nullptr;
  void* staging_ = nullptr;
  std::array<Event, fences> events_{};
  std::map<std::pair<Program, std::string_view>, Function> functions_;
};

class CudaFft final : public Fft {
 public:
  CudaFft(Context context, bool float64) : context_(context), float64_(float64) {
    const Current current(context_);
    check_fft(cufft().cufftCreate(&plan_), "make a plan");
  }

  ~CudaFft() override {
    const Current current(context_);
    cufft().cufftDestroy(plan_);
  }

  void plan(const Shape& shape) {
    const Current current(context_);
    std::vector<Long> lengths;
    for (const int axis : {axis_z, axis_y, axis_x}) {
      if (shape[axis] > 1) lengths.push_back(shape[axis]);
    }
    const Long voxels = product(shape) / shape[axis_c];
    // We supply the work area, so that a plan that is kept holds almost no memory.
    check_fft(cufft().cufftSetAutoAllocation(plan_, 0), "make a plan");
    check_fft(cufft().cufftMakePlanMany64(plan_, static_cast<int>(lengths.size()), lengths.data(),
                                          nullptr, 1, voxels, nullptr, 1, voxels,
                                          float64_ ? fft_double : fft_single, shape[axis_c],
                                          &work_bytes_),
              "make a plan");
  }

  Index work_bytes() const override { return static_cast<Index>(work_bytes_); }

  void run(Stream& stream, Handle data, Handle work, bool inverse) override {
    const Current current(context_);
    check_fft(cufft().cufftSetStream(plan_, static_cast<CudaStream&>(stream).queue()),
              "take a stream");
    check_fft(cufft().cufftSetWorkArea(plan_, work), "take its work area");
    const auto execute = float64_ ? cufft().cufftExecZ2Z : cufft().cufftExecC2C;
    check_fft(execute(plan_, data, data, inverse ? fft_inverse : fft_forward), "run a transform");
  }

 private:
  Context context_;
  bool float64_;
  int plan_ = 0;
  Size work_bytes_ = 0;
};

class CudaRuntime final : public Runtime {
 public:
  CudaRuntime(int device, const DeviceEntry& entry) : capability_(capability_of(device)) {
    facts = {entry.name, entry.memory, entry.memory, attribute(device, integrated) != 0};
    geometry = gpu_geometry(attribute(device, most_threads), attribute(device, warp_size),
                            attribute(device, multiprocessors), attribute(device, shared_memory));
    check_cuda(driver().cuDevicePrimaryCtxRetain(&context_, device), "make a context");
  }

  std::optional<Index> free_bytes() override {
    const Current current(context_);
    Size free = 0;
    Size total = 0;
    check_cuda(driver().cuMemGetInfo_v2(&free, &total), "tell its free memory");
    return static_cast<Index>(free);
  }

  Handle allocate(Index size) override {
    const Current current(context_);
    Address address = 0;
    check_cuda(driver().cuMemAlloc_v2(&address, size), "allocate");
    return std::bit_cast<Handle>(address);
  }

  void release(Handle handle) noexcept override {
    const Current current(context_);
    driver().cuMemFree_v2(address_of(handle));
  }

  std::unique_ptr<Stream> open_stream() override {
    auto stream = std::make_unique<CudaStream>(context_, geometry.group_size);
    stream->open();
    return stream;
  }

  Program compile(const std::string& source) override {
    const std::string code = compile_module(source, capability_);
    const Current current(context_);
    Module module = nullptr;
    check_cuda(driver().cuModuleLoadData(&module, code.c_str()), "load a kernel");
    return module;
  }

  std::unique_ptr<Fft> plan_fft(const Shape& shape, bool float64) override {
    auto fft = std::make_unique<CudaFft>(context_, float64);
    fft->plan(shape);
    return fft;
  }

 private:
  int capability_;
  Context context_ = nullptr;
};

/// Why a library cannot be loaded, or nothing.
template <class Load>
std::string fault_of(const Load& load) {
  try {
    load();
    return {};
  } catch (const Error& error) {
    return error.what();
  }
}

class CudaBackend final : public Backend {
 public:
  CudaBackend() {
    const int status = driver().cuInit(0);
    if (status == not_initialised) {
      fail(ErrorKind::io,
           "the CUDA driver cannot start, as happens in a fork of a process that has used it. "
           "Start workers with spawn, not with fork.");
    }
    int count = 0;
    if (status != no_device && status != stub_library) {
      check_cuda(status, "start");
      check_cuda(driver().cuDeviceGetCount(&count), "count its devices");
    }
    if (count == 0)
      fail(ErrorKind::not_found,
           "the CUDA driver sees no GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES.");
    const std::string no_compiler = fault_of(nvrtc);
    for (int number = 0; number < count; ++number) {
      int& device = devices_.emplace_back();
      std::array<char, 256> name{};
      Size memory = 0;
      check_cuda(driver().cuDeviceGet(&device, number), "describe a device");
      check_cuda(driver().cuDeviceGetName(name.data(), name.size() - 1, device),
                 "describe a device");
      check_cuda(driver().cuDeviceTotalMem_v2(&memory, device), "describe a device");
      const std::string fault = no_compiler.empty()
                                    ? fault_of([&] { check_capability(capability_of(device)); })
                                    : no_compiler;
      entries_.push_back(
          {fmt::format("cuda:{}", number), name.data(), true, static_cast<Index>(memory), fault});
    }
    runtimes_.resize(count);
  }

  std::vector<DeviceEntry> devices() override { return entries_; }
  std::string matching_fault() override { return fault_of(cufft); }

  Runtime& open(int number) override {
    const std::scoped_lock lock(mutex_);
    Runtime*& runtime = runtimes_.at(number);
    if (runtime == nullptr) runtime = new CudaRuntime(devices_[number], entries_[number]);
    return *runtime;
  }

  BorrowedMemory find(Handle handle) override {
    int number = -1;
    if (driver().cuPointerGetAttribute(&number, pointer_device, address_of(handle)) != 0 ||
        number < 0)
      fail(ErrorKind::invalid_argument, "the array's data is not in the memory of a CUDA device.");
    return {&open(number)};
  }

 private:
  std::vector<int> devices_;
  std::vector<DeviceEntry> entries_;
  std::mutex mutex_;
  std::vector<Runtime*> runtimes_;
};

}  // namespace
}  // namespace cuda

Backend& cuda_backend() {
  static Backend& backend = *new cuda::CudaBackend();
  return backend;
}

}  // namespace voxmill::gpu

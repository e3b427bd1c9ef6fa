#include "device/gpu/opencl.h"

#include "base/error.h"
#include "device/gpu/library.h"

namespace voxmill::gpu {
namespace {

void check_opencl(cl_int status, std::string_view action) {
  if (status == CL_SUCCESS) return;
  if (status == CL_OUT_OF_RESOURCES) {
    fail(ErrorKind::memory,
         "the OpenCL device could not {}: it has no memory left, or a kernel failed (error {}). "
         "Pass `device=cpu`.",
         action, status);
  }
  if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY ||
      status == CL_INVALID_BUFFER_SIZE) {
    fail(ErrorKind::memory,
         "the OpenCL device has no room to {} (error {}). Free some, or pass `device=cpu`.", action,
         status);
  }
  fail(ErrorKind::io, "the OpenCL driver failed to {} (error {}). Pass `device=cpu`.", action,
       status);
}

/// Calls a function that returns an object, and whose last argument is for their status.
template <class Function, class... Values>
auto create(std::string_view action, Function function, Values... values) {
  cl_int status = CL_SUCCESS;
  const auto made = function(values..., &status);
  check_opencl(status, action);
  return made;
}

/// Calls a function that fills an array, after asking it for the array's size.
template <class T, class Function, class... Values>
std::vector<T> query(Function function, Values... values) {
  std::size_t size = 0;
  check_opencl(function(values..., 0, nullptr, &size), "answer a question");
  std::vector<T> answer(
      std::max<std::size_t>(size / sizeof(T), 1));  // NOLINT(bugprone-sizeof-expression)
  check_opencl(function(values..., size, static_cast<void*>(answer.data()), nullptr),
               "answer a question");
  return answer;
}

template <class T>
T property(cl_device_id device, cl_device_info name) {
  return query<T>(cl().GetDeviceInfo, device, name)[0];
}

bool is_gpu(cl_device_id device) {
  return (property<cl_device_type>(device, CL_DEVICE_TYPE) &
          (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_CPU)) == CL_DEVICE_TYPE_GPU;
}

DeviceEntry describe(cl_device_id device, Index number) {
  DeviceEntry entry{
      fmt::format("opencl:{}", number),
      std::string(trim(query<char>(cl().GetDeviceInfo, device, CL_DEVICE_NAME).data())),
      is_gpu(device), static_cast<Index>(property<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_SIZE))};
  const std::string extensions =
      query<char>(cl().GetDeviceInfo, device, CL_DEVICE_EXTENSIONS).data();
  if (extensions.find("cl_khr_fp64") == std::string::npos) {
    entry.fault = "it has no double precision, which exact results need.";
  } else if ((property<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_INF_NAN) ==
                 0 ||
             property<cl_bool>(device, CL_DEVICE_COMPILER_AVAILABLE) == CL_FALSE) {
    entry.fault = "its driver has no compiler, or knows no NaN.";
  }
  return entry;
}

template <class T>
using Owned = std::unique_ptr<std::remove_pointer_t<T>, cl_int (*)(T)>;

class OpenClStream final : public Stream {
 public:
  OpenClStream(cl_context context, cl_device_id device, Index group_size)
      : group_size_(group_size),
        queue_(create("make a queue", cl().CreateCommandQueue, context, device, 0),
               cl().ReleaseCommandQueue),
        // Mapping such a buffer is how OpenCL gives out pinned memory.
        pinned_(create("pin memory", cl().CreateBuffer, context, CL_MEM_ALLOC_HOST_PTR,
                       Accelerator::staging_bytes, nullptr),
                cl().ReleaseMemObject),
        staging_(create("pin memory", cl().EnqueueMapBuffer, queue(), pinned_.get(), CL_TRUE,
                        CL_MAP_READ | CL_MAP_WRITE, 0, Accelerator::staging_bytes, 0, nullptr,
                        nullptr)) {}

  ~OpenClStream() override {
    cl().EnqueueUnmapMemObject(queue(), pinned_.get(), staging_, 0, nullptr, nullptr);
    cl().Finish(queue());
  }

  cl_command_queue queue() const { return queue_.get(); }

  Bytes staging() override {
    return {static_cast<std::byte*>(staging_), Accelerator::staging_bytes};
  }

  void write(ConstBytes from, Handle to, Index offset) override {
    check_opencl(cl().EnqueueWriteBuffer(queue(), static_cast<cl_mem>(to), CL_FALSE, offset,
                                         from.size(), from.data(), 0, nullptr, nullptr),
                 "copy voxels");
  }

  void read(Handle from, Index offset, Bytes to) override {
    check_opencl(cl().EnqueueReadBuffer(queue(), static_cast<cl_mem>(from), CL_FALSE, offset,
                                        to.size(), to.data(), 0, nullptr, nullptr),
                 "copy voxels");
  }

  void copy(Handle from, Index from_offset, Handle to, Index to_offset, Index size) override {
    check_opencl(cl().EnqueueCopyBuffer(queue(), static_cast<cl_mem>(from), static_cast<cl_mem>(to),
                                        from_offset, to_offset, size, 0, nullptr, nullptr),
                 "copy voxels");
  }

  void launch(Program program, const char* kernel, Index groups,
              std::span<const ConstBytes> arguments) override {
    // A kernel object holds its arguments, so threads cannot share one.
    auto found = kernels_.find({program, kernel});
    if (found == kernels_.end()) {
      Owned<cl_kernel> made(
          create("find a kernel", cl().CreateKernel, static_cast<cl_program>(program), kernel),
          cl().ReleaseKernel);
      found = kernels_.emplace(std::pair(program, kernel), std::move(made)).first;
    }
    cl_uint index = 0;
    for (const ConstBytes argument : arguments)
      check_opencl(
          cl().SetKernelArg(found->second.get(), index++, argument.size(), argument.data()),
          "take a kernel's argument");
    const std::size_t all = groups * group_size_;
    check_opencl(cl().EnqueueNDRangeKernel(queue(), found->second.get(), 1, nullptr, &all,
                                           &group_size_, 0, nullptr, nullptr),
                 "run a kernel");
  }

  void mark(int fence) override {
    cl_event event = nullptr;
    check_opencl(cl().EnqueueMarkerWithWaitList(queue(), 0, nullptr, &event), "mark its work");
    events_.at(fence).reset(event);
    check_opencl(cl().Flush(queue()), "start its work");
  }

  void await(int fence) override {
    if (cl_event event = events_.at(fence).get())
      check_opencl(cl().WaitForEvents(1, &event), "finish its work");
    events_.at(fence).reset();
  }

  void wait() override { check_opencl(cl().Finish(queue()), "finish its work"); }

 private:
  std::size_t group_size_;
  Owned<cl_command_queue> queue_;
  Owned<cl_mem> pinned_;
  void* staging_;
  std::map<std::pair<Program, std::string_view>, Owned<cl_kernel>> kernels_;
  std::array<Owned<cl_event>, fences> events_{
      {{nullptr, cl().ReleaseEvent}, {nullptr, cl().ReleaseEvent}}};
};

class OpenClRuntime final : public Runtime {
 public:
  OpenClRuntime(cl_context context, cl_device_id device, const DeviceEntry& entry)
      : context_(context), device_(device) {
    const auto bytes = [&](cl_device_info name) {
      return static_cast<Index>(property<cl_ulong>(device, name));
    };
    facts = {entry.name, entry.memory, bytes(CL_DEVICE_MAX_MEM_ALLOC_SIZE),
             !entry.is_gpu || property<cl_bool>(device, CL_DEVICE_HOST_UNIFIED_MEMORY) != CL_FALSE};
    const auto items =
        static_cast<Index>(std::min(property<std::size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE),
                                    property<std::size_t>(device, CL_DEVICE_MAX_WORK_ITEM_SIZES)));
    const Index units = property<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS);
    const Index local = bytes(CL_DEVICE_LOCAL_MEM_SIZE);
    // A core does best with one item that runs along a row, and needs no atomics for itself.
    geometry = (property<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0
                   ? gpu_geometry(items, 32, units, local - 256)
                   : Geometry{1, 1, units, local / 2};
    geometry.loose_division = (property<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG) &
                               CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) == 0;
  }

  std::optional<Index> free_bytes() override { return std::nullopt; }

  Handle allocate(Index size) override {
    return create("allocate", cl().CreateBuffer, context_, CL_MEM_READ_WRITE, size, nullptr);
  }

  void release(Handle handle) noexcept override {
    cl().ReleaseMemObject(static_cast<cl_mem>(handle));
  }

  std::unique_ptr<Stream> open_stream() override {
    return std::make_unique<OpenClStream>(context_, device_, geometry.group_size);
  }

  Program compile(const std::string& source) override {
    const char* text = source.c_str();
    Owned<cl_program> program(
        create("take a program", cl().CreateProgramWithSource, context_, 1, &text, nullptr),
        cl().ReleaseProgram);
    const char* const options =
        geometry.loose_division ? "-w" : "-w -cl-fp32-correctly-rounded-divide-sqrt";
    const cl_int status = cl().BuildProgram(program.get(), 1, &device_, options, nullptr, nullptr);
    if (status == CL_BUILD_PROGRAM_FAILURE) {
      fail(ErrorKind::io,
           "device '{}': its driver cannot compile a kernel. Pass `device=cpu`. It says: {}",
           facts.name,
           trim(query<char>(cl().GetProgramBuildInfo, program.get(), device_, CL_PROGRAM_BUILD_LOG)
                    .data()));
    }
    check_opencl(status, "compile a kernel");
    return program.release();
  }

  std::unique_ptr<Fft> plan_fft(const Shape& shape, bool float64) override {
    return plan_vkfft(context_, device_, shape, float64);
  }

 private:
  cl_context context_;
  cl_device_id device_;
};

class OpenClBackend final : public Backend {
 public:
  OpenClBackend() {
    std::array<cl_platform_id, 32> platforms{};
    cl_uint count = 0;
    if (cl().GetPlatformIDs(platforms.size(), platforms.data(), &count) != CL_SUCCESS) count = 0;
    for (cl_platform_id platform :
         std::span(platforms).first(std::min<std::size_t>(count, platforms.size()))) {
      std::array<cl_device_id, 64> found{};
      if (cl().GetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, found.size(), found.data(), &count) !=
          CL_SUCCESS)
        continue;
      ids_.insert(ids_.end(), found.begin(), found.begin() + std::min<Index>(count, found.size()));
    }
    if (ids_.empty()) {
      fail(ErrorKind::not_found,
           "no OpenCL driver has a device. Install your GPU's, or name the folder of its .icd file "
           "in OCL_ICD_VENDORS.");
    }
    std::ranges::stable_partition(ids_, is_gpu);
    for (cl_device_id id : ids_) entries_.push_back(describe(id, std::ssize(entries_)));
    own_.resize(ids_.size());
  }

  std::vector<DeviceEntry> devices() override { return entries_; }
  std::string matching_fault() override { return std::string(vkfft_fault()); }

  Runtime& open(int number) override {
    const std::scoped_lock lock(mutex_);
    if (own_[number] == nullptr) {
      const std::array<cl_context_properties, 3> properties{
          CL_CONTEXT_PLATFORM,
          std::bit_cast<cl_context_properties>(
              property<cl_platform_id>(ids_[number], CL_DEVICE_PLATFORM)),
          0};
      cl_context context = create("make a context", cl().CreateContext, properties.data(), 1,
                                  &ids_[number], nullptr, nullptr);
      own_[number] = by_context_[context] =
          new OpenClRuntime(context, ids_[number], entries_[number]);
    }
    return *own_[number];
  }

  BorrowedMemory find(Handle handle) override {
    auto* const memory = static_cast<cl_mem>(handle);
    cl_context context = query<cl_context>(cl().GetMemObjectInfo, memory, CL_MEM_CONTEXT)[0];
    const std::scoped_lock lock(mutex_);
    Runtime*& runtime = by_context_[context];
    if (runtime == nullptr) {
      cl_device_id id = query<cl_device_id>(cl().GetContextInfo, context, CL_CONTEXT_DEVICES)[0];
      const DeviceEntry entry = describe(id, std::ranges::find(ids_, id) - ids_.begin());
      if (!entry.fault.empty())
        fail(ErrorKind::unsupported, "the array's device cannot be used: {}", entry.fault);
      check_opencl(cl().RetainContext(context), "keep a context");
      runtime = new OpenClRuntime(context, id, entry);
      runtime->is_borrowed = true;
    }
    return {runtime,
            static_cast<Index>(query<std::size_t>(cl().GetMemObjectInfo, memory, CL_MEM_SIZE)[0])};
  }

 private:
  std::vector<cl_device_id> ids_;
  std::vector<DeviceEntry> entries_;
  std::mutex mutex_;
  std::vector<Runtime*> own_;
  std::map<cl_context, Runtime*> by_context_;
};

}  // namespace

const OpenCl& cl() {
  static const OpenCl calls = [] {
    const Library library({"libOpenCL.so.1"},
                          "Install an OpenCL loader (ocl-icd) and your GPU's driver.");
    OpenCl bound;
#define VOXMILL_BIND(name) library.bind(bound.name, "cl" #name);
    VOXMILL_OPENCL_CALLS(VOXMILL_BIND)
#undef VOXMILL_BIND
    return bound;
  }();
  return calls;
}

bool is_for_cpu(cl_context context) {
  return !is_gpu(query<cl_device_id>(cl().GetContextInfo, context, CL_CONTEXT_DEVICES)[0]);
}

cl_command_queue queue_of(Stream& stream) {
  return static_cast<OpenClStream&>(stream).queue();
}

Backend& opencl_backend() {
  static Backend& backend = *new OpenClBackend();
  return backend;
}

}  // namespace voxmill::gpu

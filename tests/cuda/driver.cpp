#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <set>
#include <string>

#include "double.h"

struct CUevent_st {
  CUcontext context = nullptr;
  CUstream stream = nullptr;
  std::size_t after = 0;
};

struct CUmod_st {
  CUcontext context = nullptr;
  void* library = nullptr;
};

struct CUfunc_st {
  CUcontext context = nullptr;
  cuda_double::Entry entry;
  std::string name;
};

namespace cuda_double {
namespace {

constexpr CUdeviceptr tag = CUdeviceptr{1} << 54U;

struct Allocation {
  std::size_t size = 0;
  CUcontext context = nullptr;  ///< Null for pinned memory.
};

struct Driver {
  std::recursive_mutex mutex;
  pid_t started_by = 0;
  std::map<int, CUctx_st> contexts;
  std::map<char*, Allocation> allocations;
  std::set<CUstream> streams;
};

Driver& state() {
  static Driver& driver = *new Driver();
  return driver;
}

thread_local std::vector<CUcontext> context_stack;

std::size_t capacity() {
  return setting("DOUBLE_MEMORY", 8L << 30);
}

std::size_t taken_by_others() {
  return current_context()->device == 0 ? setting("DOUBLE_BUSY", 0) : 0;
}

/// Whether this launch has the fault that the variable `fault` names a kernel for.
bool suffers(const char* fault, CUfunction function) {
  static long launches = 0;
  const char* const kernel = std::getenv(fault);
  const int device = function->context->device;
  return kernel != nullptr && function->name == kernel &&
         setting("DOUBLE_FAULTY", device) == device && ++launches > setting("DOUBLE_AFTER", 0);
}

char* allocate(std::size_t size, CUcontext context) {
  void* const data = ::mmap(nullptr, size, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  require(data != MAP_FAILED, "an allocation has a size");
  std::memset(data, 0xFF, std::min<std::size_t>(size, 64 << 20));
  state().allocations[static_cast<char*>(data)] = {size, context};
  return static_cast<char*>(data);
}

char* start_of(const char* data, std::size_t size, CUcontext context) {
  auto found = state().allocations.upper_bound(const_cast<char*>(data));
  require(found != state().allocations.begin(), "memory is allocated");
  --found;
  require(data + size <= found->first + found->second.size, "memory is within an allocation");
  require(found->second.context == context, "memory is pinned, or of the current context");
  return found->first;
}

void release(char* data, CUcontext context) {
  require(start_of(data, 0, context) == data, "what is freed was allocated");
  for (CUstream stream : state().streams) {
    for (const auto& work : stream->waiting)
      require(std::ranges::count(work.uses, data) == 0, "what is freed is not in use");
  }
  const std::size_t size = state().allocations.extract(data).mapped().size;
  if (context != nullptr) context->used -= size;
  ::munmap(data, size);
}

void catch_up(CUstream stream, std::size_t until) {
  for (; stream->done < until && !stream->waiting.empty(); ++stream->done) {
    stream->waiting.front().run();
    stream->waiting.pop_front();
  }
}

char* untagged(CUdeviceptr address) {
  return std::bit_cast<char*>(address ^ tag);
}

}  // namespace

std::unique_lock<std::recursive_mutex> enter() {
  require(state().started_by == ::getpid(), "cuInit was called, and by this process");
  return std::unique_lock(state().mutex);
}

void require(bool holds, const char* rule) {
  if (holds) return;
  std::fprintf(stderr, "CUDA double: the rule is broken that %s\n", rule);
  std::abort();
}

long setting(const char* name, long usual) {
  const char* const text = std::getenv(name);
  return text != nullptr ? std::stol(text) : usual;
}

CUcontext current_context() {
  require(!context_stack.empty(), "a context is current");
  return context_stack.back();
}

char* resolve(CUdeviceptr address, std::size_t size, std::vector<void*>& uses) {
  uses.push_back(start_of(untagged(address), size, current_context()));
  return untagged(address);
}

void enqueue(CUstream stream, CUstream_st::Work work) {
  require(state().streams.contains(stream) && stream->context == current_context(),
          "a stream is of the current context");
  stream->waiting.push_back(std::move(work));
}

}  // namespace cuda_double

using namespace cuda_double;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

CUresult cuInit(unsigned flags) {
  require(flags == 0, "cuInit takes 0");
  if (state().started_by != 0 && state().started_by != ::getpid())
    return CUDA_ERROR_NOT_INITIALIZED;
  state().started_by = ::getpid();
  return static_cast<CUresult>(setting("DOUBLE_START", CUDA_SUCCESS));
}

CUresult cuDriverGetVersion(int* version) {
  *version = 13000;
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult /*error*/, const char** text) {
  *text = "the double refuses";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  const auto lock = enter();
  *count = static_cast<int>(setting("DOUBLE_DEVICES", 2));
  return CUDA_SUCCESS;
}

/// A handle is not an ordinal.
CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  const auto lock = enter();
  *device = 100 + ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  require(device >= 100, "a device is a handle");
  std::snprintf(name, length, "Test double");
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  require(device >= 100, "a device is a handle");
  *value =
      std::map<CUdevice_attribute, int>{{CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024},
                                        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 48 << 10},
                                        {CU_DEVICE_ATTRIBUTE_WARP_SIZE, 32},
                                        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 1},
                                        {CU_DEVICE_ATTRIBUTE_INTEGRATED, 0},
                                        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 9},
                                        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0}}
          .at(attribute);
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(std::size_t* bytes, CUdevice /*device*/) {
  *bytes = capacity();
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  const auto lock = enter();
  require(device >= 100, "a device is a handle");
  *context = &state().contexts[device];
  (*context)->device = device - 100;
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  const auto lock = enter();
  context_stack.push_back(context);
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  *context = current_context();
  context_stack.pop_back();
  return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(std::size_t* free, std::size_t* total) {
  const auto lock = enter();
  *total = capacity();
  *free = capacity() - current_context()->used - taken_by_others();
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, std::size_t size) {
  const auto lock = enter();
  if (current_context()->used + size + taken_by_others() + setting("DOUBLE_HIDDEN", 0) > capacity())
    return CUDA_ERROR_OUT_OF_MEMORY;
  current_context()->used += size;
  *address = std::bit_cast<CUdeviceptr>(allocate(size, current_context())) ^ tag;
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  const auto lock = enter();
  release(untagged(address), current_context());
  return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void** data, std::size_t size, unsigned /*flags*/) {
  const auto lock = enter();
  current_context();
  *data = allocate(size, nullptr);
  return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void* data) {
  const auto lock = enter();
  current_context();
  release(static_cast<char*>(data), nullptr);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, std::size_t size, CUstream stream) {
  const auto lock = enter();
  std::vector<void*> uses{start_of(static_cast<const char*>(from), size, nullptr)};
  char* const target = resolve(to, size, uses);
  enqueue(stream, {[=] { std::memcpy(target, from, size); }, uses});
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, std::size_t size, CUstream stream) {
  const auto lock = enter();
  std::vector<void*> uses{start_of(static_cast<const char*>(to), size, nullptr)};
  const char* const source = resolve(from, size, uses);
  enqueue(stream, {[=] { std::memcpy(to, source, size); }, uses});
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, std::size_t size, CUstream stream) {
  const auto lock = enter();
  require(to + size <= from || from + size <= to, "a copy does not overlap its source");
  std::vector<void*> uses;
  char* const target = resolve(to, size, uses);
  const char* const source = resolve(from, size, uses);
  enqueue(stream, {[=] { std::memcpy(target, source, size); }, uses});
  return CUDA_SUCCESS;
}

// The tests' own arrays use these two. They wait for no stream, so that a missing wait shows.

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, std::size_t size) {
  std::memcpy(untagged(to), from, size);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, std::size_t size) {
  std::memcpy(to, untagged(from), size);
  return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  const auto lock = enter();
  require(attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, "only a pointer's device is asked for");
  if ((address & tag) == 0) return CUDA_ERROR_INVALID_VALUE;
  *static_cast<int*>(value) =
      std::prev(state().allocations.upper_bound(untagged(address)))->second.context->device;
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  const auto lock = enter();
  require(flags == CU_STREAM_DEFAULT, "streams keep their order with the default stream");
  *stream = *state().streams.insert(new CUstream_st{current_context()}).first;
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
  const auto lock = enter();
  enqueue(stream, {[] {}});
  catch_up(stream, stream->done + stream->waiting.size());
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) {
  const auto lock = enter();
  require(state().streams.erase(stream) == 1 && stream->waiting.empty(), "a stream ends idle");
  delete stream;
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) {
  const auto lock = enter();
  *event = new CUevent_st{current_context()};
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  const auto lock = enter();
  require(event->context == stream->context, "an event is of its stream's context");
  event->stream = stream;
  event->after = stream->done + stream->waiting.size();
  return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event) {
  const auto lock = enter();
  if (event->stream != nullptr) catch_up(event->stream, event->after);
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
  delete event;
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  const auto lock = enter();
  // Code from the real NVRTC is an ELF file, which cannot run here.
  if (std::memcmp(image, "\177ELF", 4) == 0) return CUDA_ERROR_NO_BINARY_FOR_GPU;
  ImageHeader header;
  require(std::strcmp(static_cast<const char*>(image), header.magic) == 0, "a module was compiled");
  std::memcpy(&header, image, sizeof(header));
  const int file = ::memfd_create("module", MFD_CLOEXEC);
  require(::write(file, static_cast<const char*>(image) + sizeof(header), header.size) > 0,
          "a module is whole");
  *module = new CUmod_st{current_context(),
                         ::dlopen(("/proc/self/fd/" + std::to_string(file)).c_str(), RTLD_NOW)};
  require((*module)->library != nullptr, "a module is whole");
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  const auto lock = enter();
  const void* const entry = ::dlsym(module->library, (std::string("entry_") + name).c_str());
  if (entry == nullptr) return CUDA_ERROR_NOT_FOUND;
  *function = new CUfunc_st{module->context, *static_cast<const Entry*>(entry), name};
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned groups, unsigned groups_y, unsigned groups_z,
                        unsigned items, unsigned items_y, unsigned items_z, unsigned shared,
                        CUstream stream, void** arguments, void** extra) {
  const auto lock = enter();
  require(function->context == current_context(), "a kernel is of the current context");
  require(groups > 0 && groups < 1U << 31U && items > 0 && items <= 1024 &&
              groups_y * groups_z * items_y * items_z == 1 && shared == 0 && extra == nullptr,
          "a launch is a row of groups");
  if (suffers("DOUBLE_SKIP", function)) return CUDA_SUCCESS;
  if (suffers("DOUBLE_CRASH", function)) return CUDA_ERROR_LAUNCH_FAILED;
  std::vector<std::vector<char>> values;
  std::vector<void*> uses;
  for (int i = 0; i < function->entry.count; ++i) {
    const int size = function->entry.sizes[i];
    const char* const real =
        size == 0 ? resolve(*static_cast<CUdeviceptr*>(arguments[i]), 1, uses) : nullptr;
    const char* const bytes =
        size == 0 ? reinterpret_cast<const char*>(&real) : static_cast<const char*>(arguments[i]);
    values.emplace_back(bytes, bytes + (size == 0 ? sizeof(CUdeviceptr) : size));
  }
  const auto run = [=]() mutable {
    std::vector<void*> places;
    for (auto& value : values) places.push_back(value.data());
    function->entry.run(places.data(), groups, items);
  };
  enqueue(stream, {run, uses});
  return CUDA_SUCCESS;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

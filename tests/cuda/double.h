#pragma once

// A stand-in for NVIDIA's driver, NVRTC and cuFFT, built against their headers. It is stricter than
// they are, and aborts at a misuse:
//
// - Work on a stream is put off until something waits for it.
// - The host cannot read device pointers, and new memory holds rubbish.
// - Each call needs the context that its objects belong to, and copies need pinned memory.
//
// DOUBLE_DEVICES, DOUBLE_MEMORY (bytes of each), DOUBLE_HIDDEN (bytes that seem free and are not),
// DOUBLE_NEWEST (the last card that it compiles for), DOUBLE_WRONG_FFT and DOUBLE_START (what
// cuInit returns) change it. DOUBLE_SOURCES is a folder for what it compiles.
//
// These make it a poor card: DOUBLE_BUSY (bytes that other programs hold on device 0),
// DOUBLE_OLDEST (the first card that it compiles for), DOUBLE_NO_PLAN (cuFFT makes none),
// DOUBLE_SKEWED_FFT (transforms are scaled wrongly, but undo each other), DOUBLE_SKIP (a kernel
// that is not run) and DOUBLE_CRASH (a kernel whose launch fails). The last two act on device
// DOUBLE_FAULTY, by default on all, and once the kernel has run DOUBLE_AFTER times.

#include <cuda.h>

#include <bit>
#include <deque>
#include <functional>
#include <mutex>
#include <vector>

struct CUctx_st {
  int device = 0;
  std::size_t used = 0;
};

struct CUstream_st {
  struct Work {
    std::function<void()> run;
    std::vector<void*> uses;  ///< The starts of allocations.
  };
  CUcontext context = nullptr;
  std::deque<Work> waiting;
  std::size_t done = 0;
};

namespace cuda_double {

/// Each call holds this.
std::unique_lock<std::recursive_mutex> enter();

void require(bool holds, const char* rule);
long setting(const char* name, long usual);
CUcontext current_context();

/// The real address of device memory of the current context. Its allocation is added to `uses`.
char* resolve(CUdeviceptr address, std::size_t size, std::vector<void*>& uses);
void enqueue(CUstream stream, CUstream_st::Work work);

/// What a compiled module has for each kernel; see kernel_shim.h.
struct Entry {
  void (*run)(void** arguments, unsigned groups, unsigned items);
  int count;
  const int* sizes;  ///< The size of each parameter, or 0 for a pointer.
};

/// Comes before the bytes of a shared library, to make a module's image.
struct ImageHeader {
  char magic[8] = "double";
  std::size_t size = 0;
};

}  // namespace cuda_double

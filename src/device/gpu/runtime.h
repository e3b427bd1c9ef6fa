#pragma once

#include "device/accelerator.h"
#include "device/devices.h"

// All that the GPU code needs of OpenCL or of CUDA. Calls throw an Error when the driver fails: of
// kind `memory` if it is for the lack of that.

namespace voxmill::gpu {

/// Of device memory: a cl_mem, or a CUdeviceptr. A kernel takes either as it is.
using Handle = void*;

/// Owned by the runtime.
using Program = void*;

/// Something of the driver's, which is released with this.
class Object {
 public:
  Object() = default;
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  virtual ~Object() = default;
};

/// Work that is done in order, some time after the call. For one thread at a time.
class Stream : public Object {
 public:
  static constexpr int fences = 2;

  /// Pinned, and Accelerator::staging_bytes long. The copies take parts of this alone.
  virtual Bytes staging() = 0;
  virtual void write(ConstBytes from, Handle to, Index offset) = 0;
  virtual void read(Handle from, Index offset, Bytes to) = 0;
  /// Within the device.
  virtual void copy(Handle from, Index from_offset, Handle to, Index to_offset, Index size) = 0;

  virtual void launch(Program program, const char* kernel, Index groups,
                      std::span<const ConstBytes> arguments) = 0;

  /// Puts a fence after the work so far, and waits for the work before one.
  virtual void mark(int fence) = 0;
  virtual void await(int fence) = 0;
  virtual void wait() = 0;
};

/// Complex transforms over z, y and x, one for each c. They are in place and not scaled. A spectrum
/// may be in any order. For one stream at a time.
class Fft : public Object {
 public:
  virtual Index work_bytes() const = 0;
  virtual void run(Stream& stream, Handle data, Handle work, bool inverse) = 0;
};

/// How kernels are compiled for a device and spread over it; see kernels/prelude.cl.
struct Geometry {
  Index group_size = 1;  ///< A power of two.
  Index team = 1;
  Index units = 1;  ///< Multiprocessors, or cores.
  Index local_bytes = 0;
  bool loose_division = false;  ///< Whether quotients of floats may be rounded wrongly.
};

/// For a GPU whose groups may be this large.
inline Geometry gpu_geometry(Index most_items, Index warp, Index units, Index local_bytes) {
  const auto group =
      static_cast<Index>(std::bit_floor<std::uint64_t>(std::min<Index>(most_items, 256)));
  return {group, std::min(group, warp), units, std::min(local_bytes, 32 * kibibyte)};
}

/// One device in one context. Thread-safe, and never destroyed.
class Runtime : public Object {
 public:
  Accelerator::Facts facts;
  Geometry geometry;
  /// Whether the context is the caller's, who may never use it again.
  bool is_borrowed = false;

  /// Nothing where the driver does not tell.
  virtual std::optional<Index> free_bytes() = 0;
  virtual Handle allocate(Index size) = 0;
  /// No stream may still have work on it.
  virtual void release(Handle handle) noexcept = 0;

  virtual std::unique_ptr<Stream> open_stream() = 0;
  virtual Program compile(const std::string& source) = 0;
  virtual std::unique_ptr<Fft> plan_fft(const Shape& shape, bool float64) = 0;
};

/// Memory of the caller's.
struct Found {
  Runtime* runtime = nullptr;
  std::optional<Index> size;
};

class Backend : public Object {
 public:
  /// At least one.
  virtual std::vector<DeviceEntry> devices() = 0;
  /// Why none of them can match, or nothing. Finding out loads a large library.
  virtual std::string matching_fault() = 0;
  /// The same one every time.
  virtual Runtime& open(int number) = 0;
  virtual Found find(Handle handle) = 0;
};

// These load the driver, and throw if it is missing or has no device.
Backend& cuda_backend();
Backend& opencl_backend();

/// Drivers do not survive a fork. This comes before each use of one, and throws in a child of a
/// process that has loaded one.
void require_own_drivers();
/// Whether this is such a child, where nothing of a driver's may even be released.
bool has_inherited_drivers();

}  // namespace voxmill::gpu

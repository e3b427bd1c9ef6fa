#pragma once

#include "device/device.h"
#include "device/timings.h"

namespace voxmill {

/// A device with memory of its own. Its calls take views of that or of the host's, which they copy
/// there and back. Work on its own memory may go on after a call has returned, but in the order in
/// which one thread asked for it.
class Accelerator : public Device {
 public:
  struct Facts {
    std::string name;  ///< A name such as "cuda:0".
    Index memory = 0;
    Index largest_buffer = 0;
    bool shares_memory = false;  ///< Whether it uses the host's memory, as integrated GPUs do.
  };

  /// The pinned host memory that each thread needs for its copies.
  static constexpr Index staging_bytes = 2 * mebibyte;

  const Accelerator* accelerator() const final { return this; }

  virtual const Facts& facts() const = 0;
  /// The memory that a plan may take now.
  virtual Index free_bytes() const = 0;

  /// The calling thread's stack of temporary arrays.
  virtual DeviceStack& stack() const = 0;
  /// Waits for the calling thread's work, and frees its stack unless that is small.
  virtual void rest() const = 0;

  /// Allocates a dense array that any thread may use.
  virtual Resident allocate(DType dtype, const Box& box) const = 0;
};

/// The memory of an Accelerator.
class DeviceMemory : public OffHostMemory {
 public:
  virtual const Accelerator& device() const = 0;
};

/// The device that holds the voxels. For the host's memory that is the CPU.
inline const Device& device_of(const View& view) {
  if (view.home == nullptr) return cpu_device();
  return static_cast<const DeviceMemory*>(view.home)->device();
}

}  // namespace voxmill

#pragma once

#include "device/device.h"
#include "voxmill/volume.h"

// Finding devices. A driver is loaded only when one of its devices is asked for.

namespace voxmill {

/// A device, or a back end that has none.
struct DeviceEntry {
  std::string name;  ///< "cpu", "cuda:0"; or "cuda".
  std::string description;
  bool is_gpu = false;
  Index memory = 0;
  std::string fault;           ///< Why it cannot be used, if so.
  std::string matching_fault;  ///< Why it can do all but matching.
  bool is_broken = false;      ///< Of a back end whose driver is there, and fails.
};

std::vector<DeviceEntry> list_devices();

/// Those that a user names, as in "cuda:0,1". Throws if one is absent. "auto" gives the CPU.
std::vector<const Device*> find_devices(std::string_view names);

/// Of the real GPUs that can match and have room: the `preferred`, the first that is idle, or that
/// with the most memory free. If there is none, the `fault` of one that cannot, or nothing.
DeviceEntry find_gpu_for_matching(std::string_view preferred);

/// `layout`, whose own `data` does not count, in the memory of a GPU that `array` points to.
Resident borrow(const ArrayView& array, const View& layout);

}  // namespace voxmill

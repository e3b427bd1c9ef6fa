#pragma once

#include <map>
#include <mutex>

#include "device/device.h"

namespace voxmill {

/// The copies of one array of the host's, made on each device when that first needs it. From then
/// on the array must not change. Thread-safe.
class Mirror {
 public:
  View on(const Device& device, const View& original) const;

 private:
  struct Copies {
    std::mutex mutex;
    std::map<const Device*, Resident> by_device;
  };

  std::unique_ptr<Copies> copies_ = std::make_unique<Copies>();
};

}  // namespace voxmill

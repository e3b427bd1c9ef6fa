#pragma once

#include <map>
#include <mutex>

#include "device/device.h"

namespace voxmill {

/// Keeps a copy of one host array on each device, made when the device first needs it. From then on
/// the array must not change. It is thread-safe.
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

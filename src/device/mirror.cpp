#include "device/mirror.h"

#include "device/accelerator.h"

namespace voxmill {

View Mirror::on(const Device& device, const View& original) const {
  const Accelerator* const accelerator = device.accelerator();
  if (accelerator == nullptr) return original;
  const std::scoped_lock lock(copies_->mutex);
  Resident& kept = copies_->by_device[&device];
  if (!kept.memory) {
    Resident made = accelerator->allocate(original.dtype, original.box);
    copy(original, made.view);
    kept = std::move(made);
  }
  return kept.view;
}

}  // namespace voxmill

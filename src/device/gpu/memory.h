#pragma once

#include "device/gpu/runtime.h"

namespace voxmill::gpu {

class Gpu;

/// One buffer on a device. Its views have addresses of their own, where no host has memory.
class Memory final : public DeviceMemory {
 public:
  Memory(const Gpu& gpu, Index size);
  /// Borrows these bytes of the caller's buffer.
  Memory(const Gpu& gpu, Handle handle, Range bytes);
  ~Memory() override;

  static const Memory& of(const View& view) { return *static_cast<const Memory*>(view.home); }

  Handle handle() const { return handle_; }
  Index size() const { return bytes_.size(); }
  /// A dense view that starts at the buffer's first byte.
  View dense(DType dtype, const Box& box) const;
  /// The bytes from the handle to the view's first voxel.
  Index offset_of(const View& view) const { return view.data - address_ + bytes_.begin; }

  const Accelerator& device() const override;
  void copy(const View& from, const View& to) const override;

  /// Whether other threads or the caller see it, so that calls must wait for their work on it.
  bool is_shared = true;

 private:
  const Gpu& gpu_;
  Handle handle_;
  Range bytes_;
  bool owned_ = false;
  std::byte* address_;
};

}  // namespace voxmill::gpu

#pragma once

#include <memory>
#include <vector>

#include "base/view.h"

namespace voxmill {

/// Memory that is taken from the system and given straight back, so that the resident size follows
/// the plan and not the allocator. It starts as zeros, and costs nothing until it is touched.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(Index size);

  Bytes bytes() const { return {data_.get(), data_ ? data_.get_deleter().size : 0}; }
  Index size() const { return std::ssize(bytes()); }

 private:
  struct Unmap {
    std::size_t size;
    void operator()(std::byte* data) const;
  };
  std::unique_ptr<std::byte, Unmap> data_{nullptr, Unmap{0}};
};

/// Memory that a step keeps for its parameters.
struct Held {
  Index bytes = 0;
  bool resident = true;  ///< It is false in a dry run, which leaves them unread.
};

/// A stack of dense arrays in a device's memory.
class DeviceStack {
 public:
  DeviceStack() = default;
  DeviceStack(const DeviceStack&) = delete;
  DeviceStack& operator=(const DeviceStack&) = delete;
  virtual ~DeviceStack() = default;

  virtual View push(DType dtype, const Box& box) = 0;
  virtual void pop(int count) = 0;
};

/// One thread's stack of temporary memory. Open a Frame, and take from it.
class Scratch {
 public:
  /// The room that `size` bytes need in a Scratch. The padding lets kernels read a vector past the
  /// end.
  static constexpr Index footprint(Index size) { return round_up(size, 64) + 64; }

  explicit Scratch(Bytes memory = {}) : memory_(memory) {}
  /// Makes a Scratch whose views lie in a device's memory, unless `stack` is null.
  explicit Scratch(DeviceStack* stack) : device_stack_(stack) {}

  /// The most that was ever in use at once. What exceeds the memory given comes from the system.
  Index high_water() const { return high_water_; }

  class Frame {
   public:
    explicit Frame(Scratch& scratch) : scratch_(scratch), mark_(scratch.used_) {}
    Frame(const Frame&) = delete;
    Frame& operator=(const Frame&) = delete;
    ~Frame() {
      scratch_.used_ = mark_;
      if (pushed_ > 0) scratch_.device_stack_->pop(pushed_);
    }

    Scratch& scratch() const { return scratch_; }
    Bytes take(Index size);
    View take(DType dtype, const Box& box);
    template <class T>
    std::span<T> take_array(Index count) {
      return {reinterpret_cast<T*>(take(count * Index{sizeof(T)}).data()),
              static_cast<std::size_t>(count)};
    }

   private:
    Scratch& scratch_;
    Index mark_;
    int pushed_ = 0;
    std::vector<Buffer> overflow_;
  };

 private:
  Bytes memory_;
  DeviceStack* device_stack_ = nullptr;
  Index used_ = 0;
  Index high_water_ = 0;
};

}  // namespace voxmill

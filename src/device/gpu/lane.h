#pragma once

#include <functional>

#include "device/gpu/kernel.h"
#include "device/gpu/memory.h"

namespace voxmill::gpu {

/// A kernel's arguments, in its order. A View stands for an ARRAY.
class Arguments {
 public:
  template <class... Values>
  explicit Arguments(const Values&... values) {
    (add(values), ...);
  }
  Arguments(const Arguments&) = delete;
  Arguments& operator=(const Arguments&) = delete;

  std::span<const ConstBytes> list() const { return std::span(list_).first(count_); }
  /// The bytes of all arrays among the arguments, each counted once.
  Index array_bytes() const { return array_bytes_; }

 private:
  void add(const View& view);
  template <class Value>
  void add(const Value& value) {
    static_assert(std::is_trivially_copyable_v<Value> &&
                  (!std::is_integral_v<Value> || sizeof(Value) == 8));
    append(std::as_bytes(std::span(&value, 1)));
  }
  void append(ConstBytes bytes);

  alignas(8) std::array<std::byte, 1024> storage_{};  ///< Every OpenCL driver takes this much.
  std::array<ConstBytes, 32> list_;
  std::size_t used_ = 0;
  std::size_t count_ = 0;
  Index array_bytes_ = 0;
};

/// A stream with its pinned memory and its temporary arrays. One thread at a time may use it.
///
/// Threads have a lane each, so one's copies overlap another's kernels. Within a lane, one half of
/// the pinned memory is filled or emptied while the other travels.
class Lane final : public DeviceStack {
 public:
  explicit Lane(const Gpu& gpu);

  const Gpu& gpu() const { return gpu_; }

  View push(DType dtype, const Box& box) override;
  void pop(int count) override { depth_ -= count; }
  /// Frees the arrays that are not in use.
  void trim();

  /// These copy between the host's memory, with any strides, and a dense array on the device. The
  /// caller may reuse the host's memory once they return.
  void upload(const View& from, const View& to);
  void download(const View& from, const View& to);
  /// Copies between dense arrays on the device that do not overlap.
  void duplicate(const View& from, const View& to);

  void launch(const Kernel& kernel, Index groups, const Arguments& arguments);
  void transform(Fft& fft, const View& data, const Memory& work, bool inverse);
  void wait();

 private:
  static constexpr Index half = Accelerator::staging_bytes / Stream::fences;

  Bytes stage(Index size);
  void switch_halves();
  /// Calls `action`, and records its time if there is a profile.
  void timed(std::string_view name, Index bytes, const std::function<void()>& action);

  const Gpu& gpu_;
  std::vector<std::unique_ptr<Memory>> arrays_;  ///< The largest array so far at each depth.
  std::size_t depth_ = 0;
  std::unique_ptr<Stream> stream_;
  int current_ = 0;  ///< The half that is being filled.
  Index staged_ = 0;
};

}  // namespace voxmill::gpu

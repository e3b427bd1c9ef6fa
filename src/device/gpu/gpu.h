#pragma once

#include <atomic>

#include "device/gpu/call.h"

namespace voxmill::gpu {

/// A device of OpenCL or of CUDA. Its arithmetic is in voxel_calls.cpp.
class Gpu final : public Accelerator {
 public:
  /// Returns the one device of this runtime. It is never destroyed.
  static const Gpu& of(Runtime& runtime);

  Runtime& runtime() const { return runtime_; }
  /// The calling thread's lane.
  Lane& lane() const;
  /// Returns a program, which is compiled when it is first needed.
  Program program(const Variant& variant) const;
  /// Plans a transform. A few plans are kept when their users are done with them.
  std::shared_ptr<Fft> fft(const Shape& shape, bool float64) const;
  /// See OffHostMemory::copy.
  void copy(const View& from, const View& to) const;

  mutable std::atomic<Index> allocated = 0;
  mutable std::mutex timing;  ///< The lane whose work is being timed holds this.

  const Facts& facts() const override { return runtime_.facts; }
  Index free_bytes() const override;
  DeviceStack& stack() const override { return lane(); }
  void rest() const override;
  Resident allocate(DType dtype, const Box& box) const override;

  void convert(const View& from, const View& to) const override;
  void reduce(const View& from, const View& to, const Shape& factors, BlockMethod method,
              Scratch& /*scratch*/) const override;
  Extremes extremes(const View& voxels) const override;

 private:
  struct Borrowed;
  struct Compiled {
    std::mutex mutex;
    Program program = nullptr;
  };
  using FftKey = std::pair<Shape, bool>;

  explicit Gpu(Runtime& runtime) : runtime_(runtime) {}

  Runtime& runtime_;
  mutable std::mutex mutex_;
  mutable std::map<Variant, Compiled> programs_;
  mutable std::vector<std::unique_ptr<Lane>> idle_lanes_;  ///< Threads that ended left these.
  mutable std::vector<std::pair<FftKey, std::shared_ptr<Fft>>> ffts_;
};

/// The calling thread's lane on a device, which must not be the CPU.
inline Lane& lane_of(const Device& device) {
  return static_cast<const Gpu&>(device).lane();
}

}  // namespace voxmill::gpu

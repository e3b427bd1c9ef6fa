#pragma once

#include <atomic>

#include "device/gpu/call.h"

namespace voxmill::gpu {

/// The Device that launches the kernels of kernels/, on either runtime. Its calls are in
/// voxel_calls.cpp, counting_calls.cpp and correlator.cpp.
class Gpu final : public Accelerator {
 public:
  /// The same one every time. It is never destroyed.
  static const Gpu& of(Runtime& runtime);

  Runtime& runtime() const { return runtime_; }
  /// The calling thread's.
  Lane& lane() const;
  /// Compiled when it is first needed.
  Program program(const Variant& variant) const;
  /// A few plans are kept when their users are done with them.
  std::shared_ptr<Fft> fft(const Shape& shape, bool float64) const;
  /// See Remote::copy.
  void copy(const View& from, const View& to) const;

  mutable std::atomic<Index> allocated = 0;
  mutable std::mutex timing;  ///< Held by the lane whose work is being timed.

  const Facts& facts() const override { return runtime_.facts; }
  Index free_bytes() const override;
  RemoteStack& stack() const override { return lane(); }
  void rest() const override;
  Resident allocate(DType dtype, const Box& box) const override;

  void convert(const View& from, const View& to) const override;
  void reduce(const View& from, const View& to, const Shape& factors, BlockMethod method,
              Scratch& /*scratch*/) const override;
  void normalize(const View& from, const View& to, const Normalization& n) const override;
  void resample(const View& from, const View& to, int axis, const Taps& taps,
                Scratch& /*scratch*/) const override;
  void transform(const View& spline, int order, const AffineMap& map, const View& to,
                 const View* where) const override;
  Findings flat_field(const View& from, const View& to,
                      const FrameCorrection& correction) const override;
  void minus_log(const View& from, const View& to) const override;
  void reduce_frames(const View& from, const View& to, FrameMethod method,
                     Scratch& /*scratch*/) const override;
  Index remove_hot_pixels(const View& from, const View& to, float threshold) const override;
  void correlate_shifts(const View& tile, const View& image, std::span<double> sums) const override;
  void warp(const View& from, const ShiftField& field, const View& to,
            Scratch& /*scratch*/) const override;
  std::unique_ptr<Correlator> correlator(const TileLayout& layout,
                                         const Probe& probe) const override;
  TileCost correlator_cost(const TileLayout& layout) const override;
  Extremes extremes(const View& voxels) const override;
  void count_values(const View& voxels, std::span<std::uint32_t> counts) const override;
  void sum_keys(const View& voxels, std::span<KeySums> sums) const override;
  void count_keys(const View& voxels, std::span<const KeyRange> ranges,
                  std::span<Index> counts) const override;
  void count_bins(const View& voxels, const Binning& binning,
                  std::span<Index> counts) const override;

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
  mutable std::vector<std::unique_ptr<Lane>> idle_lanes_;  ///< Of threads that have ended.
  mutable std::vector<std::pair<FftKey, std::shared_ptr<Fft>>> ffts_;
};

/// For each c of `to`, samples a spline under the map for that c. All is on the device.
void sample_spline(Call& call, const View& spline, int order, std::span<const AffineMap> maps,
                   const View& to, const View* where);

}  // namespace voxmill::gpu

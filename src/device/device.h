#pragma once

#include <string_view>

#include "base/memory.h"
#include "device/correction.h"
#include "device/correlator.h"
#include "device/counting.h"
#include "device/resampling.h"

namespace voxmill {

/// How a block of voxels becomes one.
enum class BlockMethod : std::uint8_t { mean, mode, min, max, median, stride };

std::string_view method_name(BlockMethod method);
std::optional<BlockMethod> find_method(std::string_view name);
/// Throws for a name that is no block method.
BlockMethod parse_method(std::string_view name);

/// x becomes first + (last - first) * min(max(u, 0) ^ gamma, ceiling), with u = (x - low) / (high -
/// low), or 0 where those are equal.
struct Normalization {
  double low = 0;
  double high = 1;
  double gamma = 1;
  double ceiling = 1;
  double first = 0;
  double last = 1;
};

/// u = ((x - low) - low_rest) / width. In two parts, `low` keeps the digits of a double.
struct FloatRamp {
  float low = 0;
  float low_rest = 0;
  float width = 1;
};

/// Nothing for limits that floats cannot hold.
std::optional<FloatRamp> float_ramp(const Normalization& n);

class Accelerator;

/// The arithmetic of the engine, a block at a time. Thread-safe. Every view has rows, and no result
/// depends on how the caller has cut the volume into blocks.
class Device {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  /// Null for the CPU.
  virtual const Accelerator* accelerator() const { return nullptr; }

  /// Casts by the rules of cast_voxel, between views of the same shape.
  virtual void convert(const View& from, const View& to) const = 0;

  /// Voxel j of `to` comes from those of j * factors to (j + 1) * factors that `from` holds.
  /// The factors of t and c are 1.
  virtual void reduce(const View& from, const View& to, const Shape& factors, BlockMethod method,
                      Scratch& scratch) const = 0;

  /// To float32. `low` gives exactly `first` and `high` exactly `last`, and NaN stays NaN.
  virtual void normalize(const View& from, const View& to,
                         const Normalization& normalization) const = 0;

  /// Along one axis, between views of one dtype: float32 or float64, unless there is only one tap.
  virtual void resample(const View& from, const View& to, int axis, const Taps& taps,
                        Scratch& scratch) const = 0;

  /// Samples the B-spline with these coefficients where `map` takes each voxel of `to`. That is 0
  /// where a tap is outside them, or `where` is 0. All have one dtype, float32 or float64.
  virtual void transform(const View& spline, int order, const AffineMap& map, const View& to,
                         const View* where) const = 0;

  /// To float32. `to` may be `from`.
  virtual Findings flat_field(const View& from, const View& to,
                              const FrameCorrection& correction) const = 0;
  /// -ln(clip(x, 1e-6, 10)) of float32. NaN stays NaN.
  virtual void minus_log(const View& from, const View& to) const = 0;
  /// Makes all frames of float32 one, as NumPy does.
  virtual void reduce_frames(const View& from, const View& to, FrameMethod method,
                             Scratch& scratch) const = 0;
  /// A float32 pixel at least `threshold` above the median of its 3 x 3 neighbourhood becomes that
  /// median. The edges of `from` repeat, and a NaN beside a pixel counts as the pixel. Returns how
  /// many.
  virtual Index remove_hot_pixels(const View& from, const View& to, float threshold) const = 0;
  /// The sum of products of a float32 tile with each place in `image`, which is larger by
  /// shift_reach on every side. The tile is at least 16 wide.
  virtual void correlate_shifts(const View& tile, const View& image,
                                std::span<double> sums) const = 0;
  /// Samples a whole float32 frame, bilinearly, at each pixel of `to` plus its shift.
  virtual void warp(const View& from, const ShiftField& field, const View& to,
                    Scratch& scratch) const = 0;

  virtual std::unique_ptr<Correlator> correlator(const TileLayout& layout,
                                                 const Probe& probe) const = 0;
  virtual TileCost correlator_cost(const TileLayout& layout) const = 0;

  virtual Extremes extremes(const View& voxels) const = 0;

  // These add to the counts that they are given.

  /// Of 8- and 16-bit voxels: `counters_per_value` neighbouring counters for each pattern of bits.
  virtual void count_values(const View& voxels, std::span<std::uint32_t> counts) const = 0;
  /// Of wider voxels, by the top bits of their keys.
  virtual void sum_keys(const View& voxels, std::span<KeySums> sums) const = 0;
  /// Of wider voxels. The ranges are in order, apart, and each within one value of the top bits.
  virtual void count_keys(const View& voxels, std::span<const KeyRange> ranges,
                          std::span<Index> counts) const = 0;
  /// Into `counters_per_value` sets of the binning's counters, one after another.
  virtual void count_bins(const View& voxels, const Binning& binning,
                          std::span<Index> counts) const = 0;
};

inline Index resample_scratch_bytes(const Taps& taps) {
  return Scratch::footprint(2 * taps.width * Index{sizeof(double)});
}

/// The scratch that `reduce` needs for an input of this shape.
Index reduce_scratch_bytes(const Shape& from, const Shape& factors);

/// The voxels of `from` that `reduce` makes `blocks` of.
View blocks_in(const View& from, Box blocks, const Shape& factors);

const Device& cpu_device();

}  // namespace voxmill

#pragma once

#include <span>
#include <vector>

#include "base/box.h"

namespace voxmill {

/// How correlations become a score. f is the image, w the voxels of it that are kept, m the mask
/// divided by its sum, t the template, and * is correlation.
enum class Scoring : std::uint8_t {
  plain,        ///< f * t, times a weight for each voxel. One kernel: t.
  moving_mask,  ///< f * mt over the deviation of f under m. Kernels: mt and m.
  both_masks,   ///< The same over only the voxels of w. Kernels: mt, m and mtt.
};

constexpr int kernel_count(Scoring scoring) {
  return static_cast<int>(scoring) + 1;
}

/// A tile of an overlap-save correlation. Only z, y and x count.
struct TileLayout {
  Shape size = ones;   ///< Of the transform; its only prime factors are 2, 3 and 5.
  Shape valid = ones;  ///< The outputs; at most size - kernel + 1.
  Shape kernel = ones;
  Scoring scoring = Scoring::plain;
  bool float64 = false;
  int threads = 1;
};

struct TileCost {
  Index shared_bytes = 0;
  Index thread_bytes = 0;
  double pair = 0;  ///< Of scoring two rotations, in units that compare only with one another.
};

/// One rotation of the template: dense arrays of the layout's kernel shape.
struct Kernels {
  Index index = 0;
  std::array<std::vector<double>, 3> arrays;
};

/// Of the scores that are not 0. A score of 0 is no trial: nothing was searched, or nothing varied.
struct Trials {
  double count = 0;
  double squares = 0;

  Trials operator+(const Trials& other) const {
    return {count + other.count, squares + other.squares};
  }
};

/// Keeps, for each voxel of one tile at a time, the best score over the rotations that it is given.
/// Output j is the sum over i of image[j + i] kernel[i].
///
/// Calls that take a thread's number may run at once, each with another number below the layout's.
class Correlator {
 public:
  Correlator() = default;
  Correlator(const Correlator&) = delete;
  Correlator& operator=(const Correlator&) = delete;
  virtual ~Correlator() = default;

  /// Forgets the last tile. A local variance counts as 0 if it is within the rounding error of a
  /// correlation whose inputs are of the order of `magnitude`.
  virtual void begin(const Shape& valid, double magnitude) = 0;
  /// One plane of the valid outputs; those that are 0 here will score 0.
  virtual void set_searched(Index z, std::span<const std::uint8_t> searched) = 0;

  /// Each plane of the layout's size; NaN for a voxel that is not kept. Then `transform` each part.
  /// With `for_deviation`, the image serves for nothing but `divide_by_deviation`.
  virtual void load(Index z, std::span<const double> plane, bool for_deviation, int thread) = 0;
  virtual Index parts() const = 0;
  virtual void transform(Index part, int thread) = 0;

  /// Divides the weights of plain scoring by the image's deviation under a mask whose sum is 1.
  virtual void divide_by_deviation(const std::vector<double>& mask) = 0;

  /// `second` may be null. Among equal scores the lowest
  /// index wins, in whatever order they come.
  virtual Trials score(const Kernels& first, const Kernels* second, int thread) = 0;

  /// One plane of the valid outputs.
  virtual void read(Index z, std::span<double> scores, std::span<float> indices) const = 0;
};

}  // namespace voxmill

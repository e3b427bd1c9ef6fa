#pragma once

#include <vector>

#include "base/view.h"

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

/// One correlation that a scoring needs.
struct Term {
  int image;   ///< 0: f. 1: f squared. 2: w.
  int kernel;  ///< In the order that Scoring lists them.
};

inline constexpr std::array<Term, 6> all_terms{{{0, 0}, {0, 1}, {1, 1}, {2, 1}, {2, 0}, {2, 2}}};

/// A scoring needs the first so many terms.
constexpr int term_count(Scoring scoring) {
  return kernel_count(scoring) * (kernel_count(scoring) + 1) / 2;
}

/// A tile of an overlap-save correlation. Only z, y and x count.
struct TileLayout {
  Shape size = ones;   ///< Of the transform; its only prime factors are 2, 3 and 5.
  Shape valid = ones;  ///< The outputs; at most size - kernel + 1.
  Shape kernel = ones;
  Scoring scoring = Scoring::plain;
  bool float64 = false;
  int threads = 1;
  Index batch = 2;          ///< Poses that are scored in one call. Even, and on the CPU 2.
  Index filter_voxels = 0;  ///< Of the probe's filter.
};

struct TileCost {
  Index shared_bytes = 0;  ///< Of the host.
  Index thread_bytes = 0;
  /// Of two poses, in about the cycles of one core: scoring them, and making their kernels.
  double pair = 0;
  double turning = 0;
  Index device_bytes = 0;
};

/// From (x, y, z) to matrix * (x, y, z) + offset; the matrix is row by row.
struct AffineMap {
  std::array<double, 9> matrix{};
  std::array<double, 3> offset{};
};

/// The template, ready to be turned. Its views are float64, and outlive the correlator.
struct Probe {
  /// What becomes of the turned template.
  enum class Form : std::uint8_t {
    plain,
    laplacians,  ///< Its Laplacian, and that of the result in a box that is larger by 1 all round.
    standardised,  ///< Mean 0 and deviation 1 under the mask.
  };
  Form form = Form::plain;
  int order = 3;
  View spline;
  View mask;                        ///< Dense, with the template's shape. Its sum is 1.
  std::optional<View> mask_spline;  ///< Set if the mask turns too.

  /// A filter that stays as it is while the template turns, and that comes before the form.
  struct Filter {
    View support;  ///< Dense, with the template's shape. Where it is 0, so is the turned template.
    /// What that is convolved with, cyclically. It is dense, even, and no smaller than the
    /// template, and its lengths have no prime factors but 2, 3 and 5.
    View spread;
  };
  std::optional<Filter> filter;
};

struct Pose {
  Index index = 0;
  AffineMap map;  ///< From a voxel of the turned template to the place that it comes from.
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

  /// Divides the weights of plain scoring by the image's deviation under the probe's mask.
  virtual void divide_by_deviation() = 0;

  /// At most a batch, by rising index. Among equal scores the lowest index wins, in whatever order
  /// batches come. The CPU has a `scorer` for each thread, and an accelerator has one.
  virtual Trials score(std::span<const Pose> poses, int scorer) = 0;

  /// One plane of the valid outputs.
  virtual void read(Index z, std::span<double> scores, std::span<float> indices) const = 0;
};

/// All members hold the tile, and scorer i is that of member i.
std::unique_ptr<Correlator> split_between(std::vector<std::unique_ptr<Correlator>> members);

}  // namespace voxmill

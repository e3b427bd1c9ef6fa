#pragma once

#include "base/fourier.h"
#include "tasks/match/kernels/correlator.h"
#include "tasks/match/patch.h"
#include "tasks/match/rotations/spline.h"
#include "tasks/match/volume_reader.h"

namespace voxmill::matching {

enum class Score : std::uint8_t { flc, cc, lcc, mcc };

std::string_view score_name(Score score);
/// Throws for any other name.
Score parse_score(std::string_view name);

/// Whether the score divides by the tomogram's local deviation.
inline bool normalises(Score score) {
  return score == Score::flc || score == Score::mcc;
}

/// Reads a whole small volume. Throws for values that are not finite.
Patch read_patch(const VolumeReader& input, std::string_view role, const Context& context);

/// A template and its mask.
struct MaskedPatch {
  Patch density;
  Patch mask;
  Index loading_bytes = 0;

  MaskedPatch inverted() const;
  MaskedPatch mirrored() const;
  MaskedPatch zoomed(double ratio) const;
  /// Keeps the template's Fourier amplitudes, and gives it random phases.
  MaskedPatch scrambled() const;
};

/// Reads and checks the template and its mask, and resamples them to the tomogram's voxel size.
MaskedPatch load_template(const VolumeReader& tomogram, const VolumeReader& particle,
                          const std::optional<VolumeReader>& mask, Score score,
                          const Context& context);

/// A filter's gain at a frequency, in a box of the given shape.
using Response = std::function<double(const Frequency&, const Shape&)>;

/// A template that is ready to be rotated, and then filtered.
class Particle {
 public:
  Particle(MaskedPatch given, Score score, int order, const Response& filter = {});

  Score score() const { return score_; }
  bool normalises() const { return matching::normalises(score_); }
  Scoring scoring() const;
  const Shape& shape() const { return mask_.shape; }
  /// The template's shape, which lcc widens by a voxel on each side. The centre stays floor(n / 2).
  const Shape& kernel_shape() const { return kernel_shape_; }
  /// Scores must be multiplied by this, since the kernels of cc and lcc are scaled to suit a float.
  double scale() const { return normalises() ? 1 : scale_; }

  bool is_mask_spherical() const { return spherical_; }
  double radius() const { return mask_radius(mask_); }

  /// The number of voxels in a binary mask that would average noise as well as this mask does.
  double mask_voxels() const;

  /// The density is scaled to at most 1, and the mask to a sum of 1.
  const Patch& density() const { return density_; }
  const Patch& mask() const { return mask_; }
  Index filter_voxels() const { return filter_.empty() ? 0 : product(filter_[1].shape); }

  Probe probe() const;
  /// The memory that this object holds.
  Index shared_bytes() const;
  /// The memory that loading the template took for a moment.
  Index loading_bytes() const { return loading_bytes_; }

 private:
  void prepare_filter(const Response& filter);

  Score score_;
  int order_;
  Patch density_;
  Patch mask_;
  bool spherical_ = false;
  Shape kernel_shape_{};
  double scale_ = 1;
  Index loading_bytes_ = 0;
  std::vector<Patch> filter_;    ///< The filter's support and point spread, if there is a filter.
  std::vector<Spline> splines_;  ///< The template's spline, and the mask's if it must be rotated.
};

}  // namespace voxmill::matching

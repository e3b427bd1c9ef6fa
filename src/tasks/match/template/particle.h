#pragma once

#include "base/fourier.h"
#include "tasks/match/patch.h"
#include "tasks/match/rotations/spline.h"
#include "tasks/match/volume_reader.h"

namespace voxmill::matching {

enum class Score : std::uint8_t { flc, cc, lcc, mcc };

std::string_view score_name(Score score);
/// Throws for any other name.
Score parse_score(std::string_view name);

/// Whether it divides by the tomogram's local deviation.
inline bool normalises(Score score) {
  return score == Score::flc || score == Score::mcc;
}

/// Throws for values that are not finite.
Patch read_patch(const VolumeReader& input, std::string_view role, const Context& context);

/// A template and its mask.
struct MaskedPatch {
  Patch density;
  Patch mask;
  Index loading_bytes = 0;

  MaskedPatch inverted() const;
  MaskedPatch mirrored() const;
  MaskedPatch zoomed(double ratio) const;
  /// With the same amplitudes, and the phases of noise.
  MaskedPatch scrambled() const;
};

/// Checked, and on the tomogram's grid.
MaskedPatch load_template(const VolumeReader& tomogram, const VolumeReader& particle,
                          const std::optional<VolumeReader>& mask, Score score,
                          const Context& context);

/// What a filter passes of a frequency, in a box of some shape.
using Response = std::function<double(const Frequency&, const Shape&)>;

/// A template that is ready to be rotated, and then filtered.
class Particle {
 public:
  Particle(MaskedPatch given, Score score, int order, const Response& filter = {});

  Score score() const { return score_; }
  bool normalises() const { return matching::normalises(score_); }
  Scoring scoring() const;
  const Shape& shape() const { return mask_.shape; }
  /// That of the template, or for lcc larger. Its centre is voxel floor(n / 2) too.
  const Shape& kernel_shape() const { return kernel_shape_; }
  /// What scores are to be multiplied by: the kernels of cc and lcc are scaled to suit a float.
  double scale() const { return normalises() ? 1 : scale_; }

  bool is_mask_spherical() const { return spherical_; }
  double radius() const { return mask_radius(mask_); }

  /// The voxels that a hard mask would need to average noise as well.
  double mask_voxels() const;

  /// As the probe has them.
  const Patch& density() const { return density_; }
  const Patch& mask() const { return mask_; }
  Index filter_voxels() const { return filter_.empty() ? 0 : product(filter_[1].shape); }

  Probe probe() const;
  /// What it holds.
  Index shared_bytes() const;
  /// What it took for a moment, as it was made.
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
  std::vector<Patch> filter_;    ///< Its support and its spread, if there is one.
  std::vector<Spline> splines_;  ///< Of the template, and of the mask.
};

}  // namespace voxmill::matching

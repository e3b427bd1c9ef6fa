#pragma once

#include "match/input.h"
#include "match/patch.h"
#include "match/spline.h"

namespace voxmill {

enum class Score : std::uint8_t { flc, cc, lcc, mcc };

std::string_view score_name(Score score);
/// Throws for any other name.
Score parse_score(std::string_view name);

/// The template and its mask, checked, on the tomogram's grid, and ready to be rotated.
class Particle {
 public:
  Particle(const Input& tomogram, const Input& particle, const std::optional<Input>& mask,
           Score score, int order, const Context& context);

  Score score() const { return score_; }
  /// Whether it divides by the tomogram's local deviation.
  bool normalises() const { return score_ == Score::flc || score_ == Score::mcc; }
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

  Probe probe() const;
  /// What it holds.
  Index shared_bytes() const;
  /// What it took for a moment, as it was made.
  Index loading_bytes() const { return loading_bytes_; }

 private:
  Score score_;
  int order_;
  Patch mask_;
  bool spherical_ = false;
  Shape kernel_shape_{};
  double scale_ = 1;
  Index loading_bytes_ = 0;
  std::vector<Spline> splines_;  ///< Of the template, and of the mask.
};

}  // namespace voxmill

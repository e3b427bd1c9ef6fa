#pragma once

#include "tasks/match/kernels/poser.h"
#include "tasks/match/refine/climb.h"
#include "tasks/match/refine/sites.h"
#include "tasks/match/template/particle.h"

namespace voxmill::matching {

/// Fits a template at single places of a tomogram, for the score flc. It is thread-safe.
///
/// Poses are first ranked by their plain correlation, on a smoothed template and then on the whole
/// one, and only the best are scored exactly. `voxels` are those of for_each_site.
class Fitter {
 public:
  /// `orientations` are where `survey` starts; see survey_step.
  Fitter(const Particle& particle, const Quaternions& orientations);

  /// The angular step of a survey, in degrees. A climb finds a peak from within this of it.
  static constexpr double survey_step = 20;

  SiteWork needs(std::string_view task, double fill) const;

  /// The tomogram near one voxel, filtered for the whole template and for the smoothed one.
  struct Site {
    Neighbourhood fine;
    Neighbourhood smooth;
  };
  Site site(const View& voxels, const Shape& at) const;

  enum class Effort : std::uint8_t { hints_only, quick, thorough };
  /// Returns the best peaks near the hints and over all orientations, the best first.
  std::vector<Placement> survey(const Site& site, std::span<const Placement> hints,
                                Effort effort) const;
  /// The plain correlation, which `survey` ranks by. It is close to the exact score.
  double correlation(const Site& site, const Placement& at) const;

  /// Computes the kernels of a rotation, for `score`.
  void pose(const Rotation& rotation, Kernels& kernels) const;
  /// The score that a search gives. `at` is at most `most_shift` + 2 from the site along each axis.
  double score(const Kernels& kernels, const View& voxels, const Shape& at) const;
  /// How far from its site a fit may move, in voxels.
  static double most_shift(const Particle& particle) {
    return std::max(3.0, particle.radius() / 3);
  }

  /// Finds the nearest maximum of the exact score. Shifts count from `at`.
  Placement refine(const View& voxels, const Shape& at, const Placement& start) const;

 private:
  struct Scale {
    Cloud cloud;
    PeakShape peak_shape;
  };

  Patch body() const;
  Patch smoothed(Patch patch) const;
  Scale make_scale(const Patch& particle, Index spacing) const;
  View box_at(const View& voxels, const Shape& at) const;
  Slope exact_slope(const View& voxels, const Shape& at, const Placement& placement,
                    Kernels& kernels) const;

  const Particle& particle_;
  Poser poser_;
  Patch ball_;  ///< The least sphere that covers the mask, however that is turned.
  Index spacing_;
  double most_shift_;
  double reach_;
  Convolution<float> smoothing_;
  Scale fine_;
  Scale smooth_;
  double usual_size_ = 0;  ///< The filtered template's deviation, over some orientations.
  Sweep sweep_;            ///< It sweeps the smooth cloud.
};

}  // namespace voxmill::matching

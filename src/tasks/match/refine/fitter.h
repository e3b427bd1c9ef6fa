#pragma once

#include "device/poser.h"
#include "tasks/match/refine/climb.h"
#include "tasks/match/refine/sites.h"
#include "tasks/match/template/particle.h"

namespace voxmill::matching {

/// Fits a template at single places of a tomogram, for the score flc. Thread-safe.
///
/// Poses are first ranked by their plain correlation, on a smoothed template and then on the whole
/// one, and only the best are scored exactly. `voxels` are those of for_each_site.
class Fitter {
 public:
  /// `orientations` are where `survey` starts; see survey_step.
  Fitter(const Particle& particle, const Quaternions& orientations);

  /// In degrees. From within this of a peak, the climb finds it.
  static constexpr double survey_step = 20;

  SiteWork needs(std::string_view task, double fill) const;

  /// The tomogram near one voxel, as the clouds meet it.
  struct Site {
    Neighbourhood fine;
    Neighbourhood smooth;
  };
  Site site(const View& voxels, const Shape& at) const;

  enum class Effort : std::uint8_t { hints_only, quick, thorough };
  /// The best peaks near the hints, and over all orientations. The best comes first.
  std::vector<Placement> survey(const Site& site, std::span<const Placement> hints,
                                Effort effort) const;
  /// The plain correlation, which is what `survey` ranks by. It is about the score.
  double correlation(const Site& site, const Placement& at) const;

  /// Those of a rotation, for `score`.
  void pose(const Rotation& rotation, Kernels& kernels) const;
  /// As a search gives it. `at` is at most `most_shift` + 2 from the site along each axis.
  double score(const Kernels& kernels, const View& voxels, const Shape& at) const;
  /// From a site, in voxels.
  static double most_shift(const Particle& particle) {
    return std::max(3.0, particle.radius() / 3);
  }

  /// The nearest maximum of the exact score. Shifts count from `at`.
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
  Sweep sweep_;            ///< Of the smooth cloud.
};

}  // namespace voxmill::matching

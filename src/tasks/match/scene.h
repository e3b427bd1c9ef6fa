#pragma once

#include "tasks/match/filters/filters.h"
#include "tasks/match/search/search.h"

namespace voxmill {

/// What is looked for, where, and through which filters.
struct Scene {
  Input tomogram;
  std::optional<Input> target_mask;
  MaskedPatch particle;
  Filters filters;
  double voxel_size = 1;  ///< In the unit of the filters' lengths.
  Score score = Score::flc;
  int order = 3;
  bool float64 = false;
  std::shared_ptr<CpuFallback> cpu_fallback;
};

/// The filters of a scene, fitted to its tomogram's noise.
struct Optics {
  /// Samples the tomogram if a filter needs that, or if `always`.
  Optics(const Scene& scene, Context& context, bool always = false);

  SearchInputs inputs(const Scene& scene, MaskedPatch particle,
                      std::vector<Rotation> rotations) const;

  Input tomogram;      ///< Filtered.
  Response response;   ///< For the template. Empty if there is no filter.
  double typical = 0;  ///< Of the filtered tomogram's voxels, if it was sampled.
};

}  // namespace voxmill

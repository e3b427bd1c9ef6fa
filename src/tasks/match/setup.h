#pragma once

#include "tasks/match/filters/filters.h"
#include "tasks/match/search/search.h"

namespace voxmill::matching {

/// What is looked for, where, and through which filters.
struct SearchSetup {
  VolumeReader tomogram;
  std::optional<VolumeReader> target_mask;
  MaskedPatch particle;
  Filters filters;
  double voxel_size = 1;  ///< In the unit of the filters' lengths.
  Score score = Score::flc;
  int order = 3;
  bool float64 = false;
  std::shared_ptr<CpuFallback> cpu_fallback;
};

/// The filters of a setup, fitted to its tomogram's noise.
struct FittedFilters {
  /// Samples the tomogram if a filter needs that, or if `always`.
  FittedFilters(const SearchSetup& setup, Context& context, bool always = false);

  SearchInputs inputs(const SearchSetup& setup, MaskedPatch particle,
                      std::vector<Rotation> rotations) const;

  VolumeReader tomogram;  ///< Filtered.
  Response response;      ///< For the template. Empty if there is no filter.
  double typical = 0;     ///< Of the filtered tomogram's voxels, if it was sampled.
};

}  // namespace voxmill::matching

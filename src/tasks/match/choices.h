#pragma once

#include "tasks/match/search/strategy.h"
#include "tasks/match/state.h"

// What is settled before a search.

namespace voxmill::matching {

/// Throws for what is wrong whatever the data.
void check_match_options(const MatchOptions& options);

struct RotationChoice {
  std::vector<Rotation> rotations;
  RotationOptions set;
  double step = 0;  ///< In degrees; 0 if the rotations were given.
};

RotationChoice choose_rotations(const MatchOptions& options, const SearchSetup& setup,
                                const Context& context);

/// A level of the tomogram's own pyramid if one has the right voxel size, or else a resampled one.
Coarsening coarsen(const Volume& tomogram, const SearchSetup& setup);

struct DeviceChoice {
  RunOptions run;
  bool is_automatic = false;  ///< Whether `run` names a GPU that the user did not.
  /// For people: the GPU that was chosen, or why the one that there is was not.
  std::string remark;
};

/// "auto" becomes a real GPU, if there is one and both it and the budget have room.
DeviceChoice choose_device(RunOptions run, const Volume& tomogram);

}  // namespace voxmill::matching

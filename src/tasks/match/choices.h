#pragma once

#include "tasks/match/search/strategy.h"
#include "tasks/match/state.h"

// The choices that are made before a search starts: its rotations, its binning and its device.

namespace voxmill::matching {

/// Throws for options that are wrong whatever the data.
void check_match_options(const MatchOptions& options);

struct RotationChoice {
  std::vector<Rotation> rotations;
  RotationOptions set;
  double step = 0;  ///< In degrees; 0 if the rotations were given.
};

RotationChoice choose_rotations(const MatchOptions& options, const SearchSetup& setup,
                                const Context& context);

/// Chooses the binned tomogram of a search from coarse to fine. That is a level of the tomogram's
/// own pyramid if one has the right voxel size, and otherwise a resampled copy.
Coarsening coarsen(const Volume& tomogram, const SearchSetup& setup);

struct DeviceChoice {
  RunOptions run;
  bool is_automatic = false;     ///< Whether `run` names a GPU that the user did not.
  std::optional<Remark> remark;  ///< Says which GPU was chosen, or why a GPU was passed over.
};

/// Replaces the device "auto" by a real GPU, if there is one and both it and the budget have room.
DeviceChoice choose_device(RunOptions run, const Volume& tomogram);

}  // namespace voxmill::matching

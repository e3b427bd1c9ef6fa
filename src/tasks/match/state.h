#pragma once

#include "base/fingerprint.h"
#include "tasks/match/picks/picking.h"
#include "tasks/match/setup.h"
#include "volume/state.h"

namespace voxmill::matching {

/// In the folder of a search of many tomograms.
inline constexpr std::string_view list_file = "matches.json";

inline VolumeReader reader_of(const Volume& volume, std::string_view role) {
  const Volume::State& state = Volume::State::of(volume);
  return {state.chain, state.name(), role};
}

/// Checks the inputs, and reads the template and the side files.
SearchSetup make_setup(const Volume& tomogram, const Volume& particle, const MatchOptions& options,
                       const Context& context);

struct MatchPlan {
  Match plan;
  bool is_finished = false;  ///< Whether its folder holds the results of just this search.
};

/// Throws what `match` would refuse, unless it is finished.
MatchPlan plan_match(const Volume& tomogram, const Volume& particle, const MatchOptions& options,
                     const RunOptions& run);

/// For MatchRecord::inputs.
Json describe_inputs(const Volume& tomogram, const Volume& particle, const MatchOptions& options,
                     const Filters& filters);

/// The files that MatchRecord::inputs names.
std::vector<Path> recorded_files(const Json& inputs);

/// As float32, with voxels of so many angstroms.
Chain patch_chain(const Patch& patch, std::optional<double> voxel_size);

}  // namespace voxmill::matching

namespace voxmill {

struct Match::State {
  matching::MatchRecord record;
  std::vector<Rotation> rotations;
  std::vector<Volume> maps;  ///< Scores and indices; none after a dry run.
  Path folder;               ///< Empty if they are in memory.
  Report report;
  std::shared_ptr<const matching::SearchSetup>
      live;                        ///< Null if the search was opened from its folder.
  std::vector<Path> inputs;        ///< As far as they are known.
  std::optional<Volume> compared;  ///< If the record has gaps.

  static const State& of(const Match& match) { return *match.state_; }
  /// That of the search, from the files that the record names if need be.
  std::shared_ptr<const matching::SearchSetup> setup(const Context& context) const;
};

}  // namespace voxmill

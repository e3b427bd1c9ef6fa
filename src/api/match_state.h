#pragma once

#include "api/state.h"
#include "match/picking.h"

namespace voxmill {

struct Match::State {
  MatchRecord record;
  std::vector<Rotation> rotations;
  std::vector<Volume> maps;  ///< Scores and indices; none after a dry run.
  Path folder;               ///< Empty if they are in memory.
  Report report;
};

inline Input input_of(const Volume& volume, std::string_view role) {
  const Volume::State& state = Volume::State::of(volume);
  return {state.chain, state.name(), role};
}

}  // namespace voxmill

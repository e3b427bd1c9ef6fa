#pragma once

#include "base/file.h"
#include "volume/chain.h"
#include "voxmill/volume.h"

namespace voxmill {

/// Where a volume's voxels come from.
struct Origin {
  Path path;                ///< As the user gave it. Empty for memory.
  std::vector<Path> files;  ///< All that must not be overwritten.
  std::vector<std::string> notes;
  bool has_labels = false;
};

struct Volume::State {
  Chain chain;
  std::shared_ptr<const Origin> origin;

  Volume then(StepPtr step) const {
    return Volume(std::make_shared<State>(State{chain.then(std::move(step)), origin}));
  }
};

}  // namespace voxmill

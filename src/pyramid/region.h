#pragma once

#include "engine/plan.h"
#include "pyramid/revision.h"

namespace voxmill {

/// The passes that bring an image's levels up to date after a change within a box of the level that
/// they are made from. No voxel changes that does not depend on the box.
class RegionUpdate {
 public:
  /// The files that change are made in the folder `staged`.
  RegionUpdate(const ImageGroup& image, const Revision& revision, Box changed, Path staged);

  /// Moves the files of a complete pass into the image, where the next pass reads them.
  void publish(std::size_t pass) const;

  std::vector<Pass> passes;
  std::string summary;

 private:
  Path folder_;
  Path staged_;
  /// The array that each pass writes, and the changed box in that array's order of axes.
  std::vector<std::pair<zarr::Array, Box>> parts_;
};

}  // namespace voxmill

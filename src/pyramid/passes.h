#pragma once

#include "engine/plan.h"
#include "pyramid/reduction.h"
#include "zarr/array.h"

namespace voxmill {

/// Opens an array as a volume with the metadata `info`. `order` maps its dimensions to t, c, z, y,
/// x.
Chain chain_of(const zarr::Array& array, const Order& order, Info info);

/// Collects the passes that write a pyramid. A level of a block method is made in the same pass as
/// the level before. A zoom needs the neighbours of a tile, and a lossy codec changes values, so in
/// those cases a new pass reads the level before as it is stored.
class PyramidPasses {
 public:
  /// The finest level is written to `first`, if that is given.
  PyramidPasses(Chain finest, const Order& order, const std::optional<zarr::Array>& first);

  void add(const Reduction& reduction, const zarr::Array& array);

  std::vector<Pass> passes;
  std::string summary;  ///< A line for each level, as the plan shows it.

 private:
  Level level_for(const Shape& shape, const Shape& factors, const zarr::Array& array);

  Chain last_;  ///< The last level so far.
  Order order_;
  bool can_add_level_ = false;  ///< Whether the last pass can make the next level.
};

}  // namespace voxmill

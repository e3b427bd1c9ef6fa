#pragma once

#include "engine/plan.h"
#include "pyramid/reduction.h"
#include "zarr/array.h"

namespace voxmill {

/// An array's voxels as a volume like `info`. `order` leads from its dimensions to t, c, z, y, x.
Chain chain_of(const zarr::Array& array, const Order& order, Info info);

/// The passes that write a pyramid. Levels of blocks are made on the way, in the pass before. A
/// zoom needs the neighbours of a tile and a lossy codec changes values, so after those the level
/// before is read back as it is stored.
class PyramidPasses {
 public:
  /// The finest level is written to `first`, if that is given.
  PyramidPasses(Chain finest, const Order& order, const std::optional<zarr::Array>& first);

  void add(const Reduction& reduction, const zarr::Array& array);

  std::vector<Pass> passes;
  std::string summary;  ///< For people: a line for each level.

 private:
  Level level_for(const Shape& shape, const Shape& factors, const zarr::Array& array);

  Chain last_;  ///< The last level so far.
  Order order_;
  bool goes_on_ = false;  ///< Whether the last pass can make the next level.
};

}  // namespace voxmill

#pragma once

#include "engine/context.h"
#include "output/regions.h"
#include "zarr/node.h"

namespace voxmill {

/// An image's group `tables`, after steps that change positions. Tables of regions are moved along,
/// if they are CSV, JSON or AnnData, and are otherwise left out with a warning.
class MovedTables {
 public:
  /// Reads and moves them, and writes nothing.
  MovedTables(StorePtr input, const RegionMove& move, Context& context);

  void write(const StorePtr& output, int format) const;

  /// Rewrites a table's copy in a store of the given Zarr format.
  using Patch = std::function<void(const StorePtr&, int)>;

 private:
  StorePtr input_;
  Context& context_;
  std::optional<zarr::Node> group_;
  std::vector<std::pair<std::string, Patch>> members_;  ///< By key. Some need no patch.
};

}  // namespace voxmill

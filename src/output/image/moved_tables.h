#pragma once

#include "engine/context.h"
#include "output/image/regions.h"
#include "zarr/node.h"

namespace voxmill {

/// Rewrites an image's group `tables` after steps that change positions. Tables of regions are
/// moved along if they are CSV, JSON or AnnData, and are otherwise left out with a warning.
class MovedTables {
 public:
  /// Reads the tables and moves their regions in memory. Nothing is written yet.
  MovedTables(StorePtr input, const RegionMove& move, Context& context);

  void write(const StorePtr& output, int format) const;

  /// Rewrites a table's copy in a store of the given Zarr format.
  using Patch = std::function<void(const StorePtr&, int)>;

 private:
  StorePtr input_;
  Context& context_;
  std::optional<zarr::Node> group_;
  /// Each table's key, and its patch if it needs one.
  std::vector<std::pair<std::string, Patch>> members_;
};

}  // namespace voxmill

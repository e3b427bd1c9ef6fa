#pragma once

#include "volume/source.h"

namespace voxmill {

/// Sources of one shape and dtype that lie side by side along t, c and z.
struct JoinedParts {
  Shape counts = ones;       ///< The number of places along each axis.
  std::vector<Index> cells;  ///< The place of each part, in C order. They rise.
  /// The layout of one part, with the largest grain and needs of any. Its gaps are those of the
  /// whole, and must cover the places that have no part.
  Source::Layout layout;
  /// Returns a part's source. Any thread may call it, and each holds one result at a time.
  std::function<SourcePtr(Index)> open;

  /// Adds the part that comes next.
  void add(Index cell, const Source::Layout& own);
  /// The voxels of the whole that lie in one place.
  Box box_of(Index cell) const;
};

SourcePtr make_joined_source(JoinedParts parts);

}  // namespace voxmill

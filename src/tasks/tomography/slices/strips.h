#pragma once

#include "tasks/tomography/slices/spokes.h"

namespace voxmill::tomography {

/// The grid never exists as a whole. It is cut into strips of columns, each of which a thread makes
/// in its cache. A strip has one place in the workspace, which first holds the samples that reach
/// it, and then its transformed columns. The cut changes no sum, and so no voxel.
///
/// Lengths count elements. An element is a complex number for each slice.
struct Strips {
  static constexpr Index widest = 32;

  Strips(const Spokes& spokes, int threads);

  Index count() const { return std::ssize(starts) - 1; }
  Range columns(Index strip) const {
    return {strip * width, std::min((strip + 1) * width, all_columns)};
  }

  Index width = 0;
  Index all_columns = 0;
  /// Each strip begins at its entry in the workspace. The last entry is the workspace's length.
  std::vector<Index> starts;
  /// From one column to the next, where a thread makes a strip.
  Index column_pitch = 0;
  /// A thread's own memory has room for the rows of the other stages, and then for a strip.
  Index own_rows = 0;
  Index own = 0;
};

}  // namespace voxmill::tomography

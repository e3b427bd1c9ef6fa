#pragma once

#include "hdf5/object.h"

namespace voxmill::hdf5 {

/// A box of a virtual dataset that is a box of one source.
struct Piece {
  Box box;
  Shape origin{};  ///< Where the box's first voxel lies in the source.
  /// For each axis, the axis of the source that it runs along, or -1 where the box is one voxel
  /// long.
  Order source_axis{-1, -1, -1, -1, -1};
  std::size_t source = 0;

  Box to_source(const Box& part) const;
  View to_source(const View& part) const;
  /// Maps a box within to_source(box) back to the virtual dataset.
  Box from_source(const Box& part) const;
};

/// Returns the selection with an entry for each of the five axes. Unlimited entries end where
/// `shape` does.
Selection resolve(const Selection& selection, const Shape& shape);

/// Counts the voxels of a resolved selection.
Index count_selected(const Selection& selection);

/// Returns the boxes that a resolved selection is made of.
std::vector<Box> boxes_of(const Selection& selection);

/// This limit holds for a virtual dataset together with those that it is made from.
inline constexpr Index most_pieces = Index{1} << 22;

/// Returns how many pieces pair_up would make, or some number past the limit.
Index count_pieces(const Selection& from, const Selection& to);

/// HDF5 pairs the voxels of two resolved selections in C order. `from` may have more along its
/// first long axis. Count the pieces first.
std::vector<Piece> pair_up(const Selection& from, const Selection& to);

}  // namespace voxmill::hdf5

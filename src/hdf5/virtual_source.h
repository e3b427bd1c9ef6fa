#pragma once

#include "hdf5/pieces.h"
#include "volume/source.h"

namespace voxmill::hdf5 {

/// A virtual dataset whose mappings are resolved.
struct VirtualDataset {
  /// Only the shape, dtype and gaps are set. The rest follows from the sources.
  Source::Layout layout;
  Voxel fill{};
  int first_axis = 0;
  std::vector<SourcePtr> sources;
  std::vector<Piece> pieces;  ///< Where they overlap, the later one holds.
};

SourcePtr make_virtual_source(VirtualDataset dataset);

}  // namespace voxmill::hdf5

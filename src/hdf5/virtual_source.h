#pragma once

#include "hdf5/pieces.h"
#include "volume/source.h"

namespace voxmill::hdf5 {

/// A virtual dataset whose mappings are resolved.
struct Assembly {
  Source::Layout layout;  ///< Only its shape, dtype and gaps: the rest follows from the sources.
  Voxel fill{};
  int first_axis = 0;
  std::vector<SourcePtr> sources;
  std::vector<Piece> pieces;  ///< Where they overlap, the later one holds.
};

SourcePtr make_virtual_source(Assembly assembly);

}  // namespace voxmill::hdf5

#pragma once

#include "device/device.h"

// Row kernels. Each `find_` function picks the code for the dtype and for the best instruction set
// of this machine, once per block; the CPU device then calls it for every row.

namespace voxmill::cpu {

using CastKernel = void (*)(const std::byte* in, std::byte* out, Index count);

/// Returns null unless the two dtypes have a vector kernel.
CastKernel find_vector_cast(DType from, DType to);
CastKernel find_scalar_cast(DType from, DType to);

/// One output row of a reduction, and the input rows that it comes from.
struct RowBlocks {
  std::span<const std::byte* const> rows;
  Index width = 0;   ///< The voxels in each input row. The last block may be partial.
  Index factor = 1;  ///< The length of a block along the row.
  std::byte* out = nullptr;
  Index count = 0;            ///< The number of voxels to write.
  std::byte* work = nullptr;  ///< Room for a row or a block of the widest voxels.
};

using ReduceKernel = void (*)(const RowBlocks&);

/// Writes the means of the whole blocks that fill whole vectors. Returns their box, a corner of
/// `to`.
using HalveKernel = Box (*)(const View& from, const View& to);

/// Returns null unless there is a kernel for the dtype and the factors.
HalveKernel find_halve(DType dtype, const Shape& factors);

/// Finds the kernel of the methods mean, min and max.
ReduceKernel find_fold(DType dtype, BlockMethod method);
/// Finds the kernel of the methods mode and median.
ReduceKernel find_rank(DType dtype, BlockMethod method);

using ExtremesKernel = void (*)(const std::byte* run, Index count, Extremes& extremes);
Extremes find_extremes(const View& voxels);

}  // namespace voxmill::cpu

#pragma once

#include "base/view.h"
#include "tasks/tomography/slices/tables.h"

// The three stages of a back-projection. Each is many calls, which may run at once on threads that
// each bring their `own` memory. A slice keeps to its lane of the vectors throughout.

namespace voxmill::tomography {

/// The slices that are in the works.
struct SliceGroup {
  const SliceTables& tables;
  float* workspace = nullptr;
  /// An element of the workspace is this many real parts, and then as many imaginary parts.
  Index stored_lanes = 0;
  View sinograms;  ///< At most `stored_lanes` rows.
  View slices;
};

/// The most slices that this processor computes at once. An element of a thread's own memory has
/// this many lanes.
Index slice_lanes();

/// Extends, transforms and filters the projections of one of the tables' `pairs`, and deals their
/// samples out to the strips.
void filter_projections(const SliceGroup& group, Index pair, float* own);

/// Spreads a strip's samples on its columns, transforms those along y, and puts the rows of the
/// slice in the place of the samples.
void grid_strip(const SliceGroup& group, Index strip, float* own);

/// Transforms the rows 2 `pair` and 2 `pair` + 1 along x, and writes what the slices hold of them.
void finish_rows(const SliceGroup& group, Index pair, float* own);

}  // namespace voxmill::tomography

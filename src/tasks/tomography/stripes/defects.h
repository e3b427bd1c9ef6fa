#pragma once

#include "tasks/tomography/stripes/medians.h"

namespace voxmill::tomography::stripes {

/// The means of each column over all projections.
struct ColumnMeans {
  Profile values;
  /// The sizes of the first and of the second differences between successive projections.
  Profile changes;
  Profile jitter;
};

/// The runs of columns that do not respond, or that are far noisier than those beside them.
std::vector<Range> find_defects(const ColumnMeans& means);

/// A column reads `level + gain * (v - level)` for the true value v.
struct Response {
  Index column = 0;
  double level = 0;
  double gain = 1;
};

/// The columns whose stripes grow with the attenuation, and so become parts of rings. `sectors` are
/// the means of a sinogram over equal parts of the scan, without their offsets.
std::vector<Response> find_responses(const std::vector<Profile>& sectors);

}  // namespace voxmill::tomography::stripes

#pragma once

#include <optional>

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

/// A column's changes about its mean are `gain` times the true ones.
struct Response {
  Index column = 0;
  double mean = 0;
  double gain = 1;

  double true_value(double read) const { return mean + (read - mean) / gain; }
};

/// The columns whose stripes change during the scan, and so become parts of rings.
struct UnsteadyColumns {
  std::vector<Response> of_other_gain;
  std::vector<Range> beyond_repair;
};

/// `sectors` are the means of a sinogram over equal parts of the scan. Columns that mirror each
/// other about the `centre` are a wall that wobbles, and are not among the result.
UnsteadyColumns find_unsteady_columns(const std::vector<Profile>& sectors,
                                      std::optional<double> centre);

}  // namespace voxmill::tomography::stripes

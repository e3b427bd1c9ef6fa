#include "tasks/tomography/stripes/request.h"

#include "output/arrays.h"
#include "tasks/tomography/stripes/stripes.h"

namespace voxmill::tomography {

void remove_stripes_from(const ArrayView& sinograms, const std::vector<double>& angles,
                         std::optional<double> centre, const RunOptions& run) {
  Context context(run);
  const View rows = view_of(sinograms, {axis_z, axis_y, axis_x}).view;
  remove_stripes(rows.permuted({axis_t, axis_c, axis_y, axis_z, axis_x}), {angles, centre}, context,
                 "removing stripes");
}

}  // namespace voxmill::tomography

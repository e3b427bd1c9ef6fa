#include "tasks/tomography/centre/request.h"

#include "tasks/tomography/centre/centre.h"
#include "volume/state.h"

namespace voxmill::tomography {

Centre find_requested_centre(const Volume& sinograms, const SliceRequest& request,
                             const RunOptions& run) {
  check_sinograms(sinograms, request);
  Context context(run);
  Centre found = find_centre_of_sinograms(chain_of(sinograms), request.angles, context);
  context.release_notes();
  return found;
}

}  // namespace voxmill::tomography

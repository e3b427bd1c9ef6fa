#include "tasks/tomography/centre/request.h"

#include <cmath>

#include "output/small_file.h"
#include "tasks/tomography/centre/centre.h"
#include "tasks/tomography/centre/trials.h"
#include "tasks/tomography/reconstruction/reconstruction.h"
#include "tasks/tomography/slices/geometry.h"
#include "volume/state.h"

namespace voxmill::tomography {
namespace {

constexpr FileKind trials_kind{"PNG file", "centre", is_png};

void check_trials(const TrialsRequest& trials) {
  if (trials.picture.empty()) {
    if (trials.around || trials.row || trials.step != 1)
      fail(ErrorKind::invalid_argument, "`around=`, `step=` and `row=` need `trials=`.");
    return;
  }
  if (to_lower(trials.picture.extension().native()) != ".png") {
    fail(ErrorKind::invalid_argument, "{}: the name of a picture of trials must end in .png.",
         trials.picture.native());
  }
  if (!(trials.step >= 0.01 && trials.step <= 1e6))
    fail(ErrorKind::invalid_argument, "`step=` must be 0.01 pixels or more, not {}.", trials.step);
  check_small_file(trials.picture, trials_kind, trials.overwrite);
}

}  // namespace

Centre find_requested_centre(const Volume& sinograms, const SliceRequest& request,
                             const RunOptions& run) {
  check_sinograms(sinograms, request);
  Context context(run);
  Centre found = find_centre_of_sinograms(chain_of(sinograms), request.angles, context);
  context.release_notes();
  return found;
}

Centre find_centre_of_scan(const std::filesystem::path& path, const CentreRequest& request,
                           const RunOptions& run) {
  const TrialsRequest& trials = request.trials;
  check_trials(trials);
  const Volume projections = line_integrals_of(
      path, {request.scan, {.centre = trials.around, .logarithm = request.logarithm}}, run);
  const Chain& chain = chain_of(projections);
  const std::string& name = Volume::State::of(projections).name();
  const Index rows = chain.info().shape[axis_y];
  const Index row = trials.row.value_or(rows / 2);
  if (row < 0 || row >= rows) {
    fail({ErrorKind::mismatch, "no_such_row"}, "{}: `row={}` is none of its {}, counted from 0.",
         name, row, counted(rows, "row"));
  }
  Context context(run);
  Centre found = find_centre(chain, chain.info().angles(), context, name);
  if (!trials.picture.empty()) {
    const Trials wanted{trials.around.value_or(found.centre), trials.step, row};
    publish_small_file(trials.picture, draw_trials(chain, wanted, context, name), trials_kind,
                       trials.overwrite);
  }
  context.release_notes();
  return found;
}

}  // namespace voxmill::tomography

namespace voxmill {

Centre Scan::find_centre(const RunOptions& run) const {
  const Call source = Volume::State::of(outline()).recipe.source;
  return tomography::find_centre_of_scan(path_of(source), {options_of<ScanRequest>(source)}, run);
}

}  // namespace voxmill

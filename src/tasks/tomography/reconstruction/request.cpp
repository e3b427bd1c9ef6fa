#include "tasks/tomography/reconstruction/request.h"

#include "base/fingerprint.h"
#include "engine/work.h"
#include "output/target.h"
#include "store/journal.h"
#include "store/remote/remote.h"
#include "tasks/tomography/reconstruction/reconstruction.h"
#include "volume/state.h"

namespace voxmill::tomography {
namespace {

/// The fingerprint of the volume that an earlier run has begun to write here, or null.
Json begun_at(const Path& output) {
  const Path folder = Target::of(output).staging_folder();
  if (!is_url(folder) && !is_folder(folder)) return {};
  const auto unfinished = read_unfinished(*open_writable_store(folder));
  return unfinished ? unfinished->plan["input"] : Json();
}

/// Lines that say how the slices are made. Until it is found, the centre is not `known`.
std::string describe_slices(const Volume& volume, bool known) {
  const auto made = options_of<ReconstructionRequest>(Volume::State::of(volume).recipe.source);
  const ReconstructOptions& options = made.options;
  std::string centre = "to be found; a half acquisition then gives larger slices";
  if (known) {
    centre = fmt::format("{:.2f}, {}{}", options.centre.value_or(0),
                         made.confidence
                             ? fmt::format("found with a confidence of {:.2f}", *made.confidence)
                             : "as given",
                         options.half_acquisition == "on" ? "; a half acquisition" : "");
  }
  return labelled_line("centre", centre) +
         labelled_line("slices",
                       fmt::format("in {}, with the {} filter; rings are {}", made.value_unit,
                                   options.filter, options.rings == "off" ? "left in" : "removed"));
}

}  // namespace

WrittenScan write_slices(const ReconstructionRequest& request, const std::optional<Slice>& slices,
                         Conversion conversion, const RunOptions& run) {
  const auto tell = [&](const std::optional<Remark>& remark) {
    if (remark && run.note) run.note(*remark);
  };
  const auto wanted = [&](const Volume& all) { return slices ? all.crop({{'z', *slices}}) : all; };
  const SlicesOutline outline = outline_slices(conversion.input, request);

  const bool is_dry_run = std::exchange(conversion.layout.dry_run, true);
  RunOptions planning = run;
  if (!is_dry_run) planning.note = nullptr;
  WrittenScan written{write_after_steps(wanted(outline.volume), conversion, planning),
                      outline.scan.describe()};
  if (is_dry_run) {
    std::ranges::for_each(outline.volume.notes(), tell);
    written.parts += describe_slices(outline.volume, request.options.centre.has_value());
    written.report.plan.insert(0, written.parts);
    return written;
  }

  // The remarks wait for the centre, so that a refusal is the only line that a user gets.
  std::vector<Remark> remarks = outline.scan.notes();
  RunOptions patient = run;
  patient.note = [&](const Remark& remark) { remarks.push_back(remark); };
  const Volume volume =
      reconstruct_scan(conversion.input, request, patient, begun_at(conversion.output));
  std::ranges::for_each(remarks, tell);
  conversion.layout.dry_run = false;
  written.report = write_after_steps(wanted(volume), conversion, run);
  written.parts += describe_slices(volume, true);
  tell(count_bad_pixels(written.report));
  return written;
}

}  // namespace voxmill::tomography

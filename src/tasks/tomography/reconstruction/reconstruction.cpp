#include "tasks/tomography/reconstruction/reconstruction.h"

#include "engine/work.h"
#include "output/input_stamps.h"
#include "tasks/tomography/centre/centre.h"
#include "tasks/tomography/reconstruction/kept_frames.h"
#include "tasks/tomography/reconstruction/logarithm.h"
#include "tasks/tomography/reconstruction/slice_source.h"
#include "tasks/tomography/scan_opening.h"
#include "volume/state.h"
#include "volume/units.h"

namespace voxmill::tomography {
namespace {

/// An empty word becomes the first of `words`, so that a recipe spells its defaults out.
void settle_word(std::string& word, std::string_view option,
                 const std::vector<std::string_view>& words) {
  if (word.empty()) word = words[0];
  if (std::ranges::count(words, word) > 0) return;
  fail({ErrorKind::invalid_argument, "", option}, "{} must be one of {}; not '{}'.", option,
       fmt::join(words, ", "), word);
}

void settle_words(ReconstructOptions& options) {
  settle_word(options.rings, "rings", {"auto", "off"});
  settle_word(options.filter, "filter", {slice_filter_names.begin(), slice_filter_names.end()});
  settle_word(options.half_acquisition, "half_acquisition", {"auto", "on", "off"});
  settle_word(options.logarithm, "logarithm", {"auto", "on", "off"});
}

Scan open_keeping(const Path& path, const ScanRequest& request, const KeptFrames& kept) {
  return open_scan_through(path, request, [&](const Chain& raw) { return kept.through(raw); });
}

void tell_user(const RunOptions* run, const Remark& remark) {
  if (run != nullptr && run->note) run->note(remark);
}

/// Decides whether the logarithm is taken. Without `run` no frame is looked at.
void settle_logarithm(const Path& path, ReconstructionRequest& request, const KeptFrames& kept,
                      const RunOptions* run) {
  std::string& logarithm = request.options.logarithm;
  if (logarithm != "auto") return;
  logarithm = "on";
  if (request.scan.scan.flats != std::vector<std::string>{"none"}) return;
  if (records_logarithm(path)) {
    logarithm = "off";
    tell_user(run,
              make_note("logarithm_recorded",
                        "the input records that its logarithm was taken, so it is not again."));
  } else if (run != nullptr) {
    const FlatFieldOptions& correction = request.scan.correction;
    const Scan plain = open_keeping(
        path, {request.scan.scan, {.nan_value = std::nullopt, .trust_scan = correction.trust_scan}},
        kept);
    require_transmissions(chain_of(plain.corrected(*run)), path.native(), *run);
    tell_user(run, make_note("logarithm_taken",
                             "the projections are taken for transmissions. If they are line "
                             "integrals, pass `logarithm=off`."));
  }
}

/// Opens the scan so that its corrected projections are line integrals, and checks its angles.
Scan open_line_integrals(const Path& path, ReconstructionRequest& request, const KeptFrames& kept) {
  FlatFieldOptions& correction = request.scan.correction;
  // A line integral that is not positive is no dead pixel.
  correction.minus_log = correction.fill_dead = request.options.logarithm == "on";
  // The default stands for a transmission. Line integrals stay not finite, until the removal of
  // stripes fills them.
  if (!correction.minus_log && correction.nan_value == 1) correction.nan_value.reset();
  if (!correction.minus_log &&
      (correction.paganin || correction.double_flat || !correction.air.empty())) {
    fail(
        {ErrorKind::mismatch, "not_transmissions"},
        "{}: `paganin=`, `air=` and `double_flat` need transmissions, but the projections are line "
        "integrals. Begin with those from before the logarithm.",
        path.native());
  }
  Scan scan = open_keeping(path, request.scan, kept);
  naming(path.native(), [&] {
    check_slice_angles(scan.angles(), request.options.half_acquisition == "on");
    if (const auto& centre = request.options.centre)
      check_slice_centre(*centre, chain_of(scan.outline()).info().shape[axis_x]);
  });
  return scan;
}

std::optional<double> pixel_in_centimeters(const Info& projections) {
  const Axis& across = projections.axes[axis_x];
  const auto ratio = length_ratio(across.unit, "centimeter");
  if (!projections.has_voxel_size || !ratio) return std::nullopt;
  return across.scale * *ratio;
}

/// Completes the request, which becomes the volume's recipe.
Volume slices_of_projections(const Volume& projections, const Path& path,
                             ReconstructionRequest request, double centre) {
  const Volume::State& state = Volume::State::of(projections);
  const Info& info = state.chain.info();
  ReconstructOptions& options = request.options;
  const std::optional<double> pixel = pixel_in_centimeters(info);
  SliceGeometry geometry{.columns = info.shape[axis_x],
                         .angles = info.angles(),
                         .centre = centre,
                         .filter = slice_filter_named(options.filter),
                         .gain = 1 / pixel.value_or(1)};
  geometry.half_acquisition = options.half_acquisition == "auto"
                                  ? is_half_acquisition(geometry.angles, geometry.columns, centre)
                                  : options.half_acquisition == "on";
  options.centre = centre;
  if (FlatFieldOptions& correction = request.scan.correction; correction.paganin) {
    correction.energy = info.projections->energy;
    correction.distance = info.projections->distance;
  }
  options.half_acquisition = geometry.half_acquisition ? "on" : "off";
  request.value_unit = pixel ? "1/cm" : "1/pixel";
  return naming(state.name(), [&] {
    check_slice_centre(centre, geometry.columns);
    auto origin = std::make_shared<Origin>(*state.origin);
    for (Remark& warning : check_slice_angles(geometry.angles, geometry.half_acquisition))
      origin->notes.push_back(std::move(warning));
    return make_volume(
        slices_from(KeptFrames::without(state.chain), geometry, options.rings == "auto"),
        std::move(origin), {.source = call_with("reconstruct", request, path)});
  });
}

/// The volume with the centre that an interrupted run or another part has found, if that run had
/// the same input and the same options.
std::optional<Volume> slices_as_begun(const Volume& projections, const Path& path,
                                      ReconstructionRequest request, const Json& begun) {
  const Json& source = begun["recipe"]["source"];
  const Json& centre = source["arguments"]["centre"];
  const Json& confidence = source["arguments"]["confidence"];
  const auto columns = static_cast<double>(chain_of(projections).info().shape[axis_x]);
  if (!centre.is_number() || !confidence.is_number() || !(centre.real("") <= columns - 1))
    return std::nullopt;
  request.confidence = confidence.real("");
  Volume volume = slices_of_projections(projections, path, std::move(request), centre.real(""));
  // The plan has been through its text, which may have changed the types of numbers.
  const Json now = Json::parse(fingerprint(Volume::State::of(volume), true).dump());
  for (const std::string_view key : {"name", "files", "frames"}) {
    if (now[key].dump() != begun[key].dump()) return std::nullopt;
  }
  if (now["recipe"]["source"].dump() != source.dump()) return std::nullopt;
  return volume;
}

Centre find_sure_centre(const Volume& projections, const RunOptions& run) {
  const Volume::State& state = Volume::State::of(projections);
  const auto start = std::chrono::steady_clock::now();
  Context context(run);
  Centre found = find_centre(state.chain, state.chain.info().angles(), context, state.name());
  if (found.is_doubtful()) {
    fail({ErrorKind::mismatch, "doubtful_centre"},
         "{}: the centre of rotation may be {:.2f}, but that is doubtful: {} Choose it with "
         "voxmill centre SCAN --trials trials.png, and pass it as `centre=`.",
         state.name(), found.centre, found.doubt);
  }
  context.release_notes();
  if (run.profile) {
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    run.profile(labelled_line("centre", fmt::format("found in {:.3f} s, with {} decodes",
                                                    time.count(), context.tally().decodes)) +
                "\n");
  }
  return found;
}

}  // namespace

Volume reconstruct_scan(const Path& path, ReconstructionRequest request, const RunOptions& run,
                        const Json& begun) {
  settle_words(request.options);
  const KeptFrames kept(request.options.centre ? 0 : Context(run).memory() / 16);
  settle_logarithm(path, request, kept, &run);
  const Volume projections = open_line_integrals(path, request, kept).corrected(run);
  std::optional<Volume> volume;
  if (const auto centre = request.options.centre) {
    volume = slices_of_projections(projections, path, request, *centre);
  } else {
    volume = slices_as_begun(projections, path, request, begun);
  }
  if (!volume) {
    const Centre found = find_sure_centre(projections, run);
    request.confidence = found.confidence;
    volume = slices_of_projections(projections, path, request, found.centre);
  }
  const std::vector<Remark> notes = volume->notes();
  for (const Remark& note : std::span(notes).subspan(projections.notes().size()))
    tell_user(&run, note);
  return *volume;
}

Volume line_integrals_of(const Path& path, ReconstructionRequest request, const RunOptions& run) {
  settle_words(request.options);
  const KeptFrames none(0);
  settle_logarithm(path, request, none, &run);
  return open_line_integrals(path, request, none).corrected(run);
}

SlicesOutline outline_slices(const Path& path, ReconstructionRequest request) {
  settle_words(request.options);
  const KeptFrames none(0);
  settle_logarithm(path, request, none, nullptr);
  const Scan scan = open_line_integrals(path, request, none);
  const Volume projections = scan.outline();
  const auto last = static_cast<double>(chain_of(projections).info().shape[axis_x] - 1);
  const double centre = request.options.centre.value_or(last / 2);
  return {slices_of_projections(projections, path, std::move(request), centre), scan};
}

}  // namespace voxmill::tomography

namespace voxmill {

Volume Scan::reconstruct(const ReconstructOptions& options, const RunOptions& run) const {
  const Call source = Volume::State::of(outline()).recipe.source;
  ReconstructionRequest request{options_of<ScanRequest>(source), options};
  FlatFieldOptions& correction = request.scan.correction;
  if (options.paganin) correction.paganin = options.paganin;
  if (options.energy) correction.energy = options.energy;
  if (options.distance) correction.distance = options.distance;
  return tomography::reconstruct_scan(path_of(source), std::move(request), run);
}

}  // namespace voxmill

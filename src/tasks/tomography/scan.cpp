#include "voxmill/scan.h"

#include <numeric>
#include <set>

#include "base/fingerprint.h"
#include "tasks/tomography/no_flats.h"
#include "tasks/tomography/parameters.h"
#include "tasks/tomography/parts/blank_frames.h"
#include "tasks/tomography/parts/parts.h"
#include "tasks/tomography/phase/air.h"
#include "tasks/tomography/scan_opening.h"
#include "volume/state.h"

namespace voxmill {
namespace {

std::string digest_of(const tomography::ScanParts& parts, const FlatFieldOptions& options) {
  std::string text = Json::list(parts.projections.info().angles()).dump() + parts.flips +
                     (options.trust_scan ? " trusted" : "");
  const auto add = [&](const tomography::Moment& moment) {
    text += fmt::format(" {} {} {}", moment.position, moment.current.value_or(0),
                        moment.exposure.value_or(0));
  };
  std::ranges::for_each(parts.moments, add);
  for (const auto* const runs : {&parts.flats, &parts.darks}) {
    for (const tomography::Run& run : *runs) {
      add(run.moment);
      const Box taken = run.frames.input_box(Box::of(run.frames.info().shape));
      text += fmt::format(" {} {} {} {};", run.is_number ? run.name : full_name(run.name).native(),
                          run.frames.info().shape[axis_z], taken.begin, taken.end);
    }
  }
  return digest(text);
}

std::string digest_of(const tomography::Correction& correction) {
  std::string text;
  const auto add = [&](const tomography::Moment& moment) {
    text += fmt::format(" {} {}", moment.position, moment.current.value_or(0));
  };
  std::ranges::for_each(correction.frames, add);
  for (const auto* const entries : {&correction.references->flats, &correction.references->darks}) {
    for (const auto& [moment, plane] : *entries) {
      add(moment);
      text += digest(
          {reinterpret_cast<const char*>(plane.pixels().data()), plane.pixels().size_bytes()});
    }
  }
  return digest(text);
}

std::vector<tomography::Run> runs_of(const std::vector<FrameRun>& given) {
  std::vector<tomography::Run> runs;
  for (const FrameRun& run : given) {
    const std::string& name = Volume::State::of(run.frames).name();
    runs.push_back({chain_of(run.frames),
                    {run.position, run.current},
                    name.empty() ? fmt::format("position {}", run.position) : name});
  }
  return runs;
}

/// An array of a few pixels is no detector's frame, and has too few for the checks.
bool is_too_small_to_check(const Volume& flats) {
  const Volume::State& state = Volume::State::of(flats);
  return state.name().empty() && product(tomography::frame_shape(state.chain.info(), "flats")) < 64;
}

/// If the radios come from a file, makes reading one that is all zeros throw.
Chain without_blanks(const Chain& radios, const std::string& name) {
  const Shape& shape = radios.source().layout().shape;
  if (name.empty() || shape[axis_t] * shape[axis_c] != 1) return radios;
  std::vector<Index> numbers(shape[axis_z]);
  std::iota(numbers.begin(), numbers.end(), 0);
  const auto refusal = [name](const std::vector<Index>& blank) {
    return make_warning(
        "blank_frames",
        "{}: the radios in {} are all zeros, as when they were never written. Crop them away. If "
        "the detector did count nothing, pass `trust_scan`.",
        name, tomography::name_frames(blank));
  };
  Chain chain(tomography::refusing_blanks(radios.shared_source(), std::move(numbers), refusal),
              radios.source_info());
  for (const StepPtr& step : radios.steps()) chain = chain.then(step);
  return chain;
}

/// Returns the first, the middle and the last projection, to check flats and darks by. If they
/// cannot be read without decoding a good part of a large scan, it returns none, or the first for a
/// scan without flats.
std::vector<tomography::Run> probe_projections(const tomography::ScanParts& parts,
                                               const std::string& name) {
  const Info& info = parts.projections.info();
  const Source::Layout& source = parts.projections.source().layout();
  const Index count = info.shape[axis_z];
  const Index depth = source.raw ? 1 : std::min(source.grain[axis_z], count);
  const bool is_costly =
      depth > 1 && 100 * depth > count && info.byte_count() / count * depth > 32 * mebibyte;
  std::vector<tomography::Run> runs;
  for (const Index z : std::set<Index>{0, count / 2, count - 1}) {
    if (is_costly && (z > 0 || !parts.flats.empty())) break;
    runs.push_back(
        {parts.projections.then(make_slice(info, Box::of(info.shape).with(axis_z, {z, z + 1}))),
         parts.moments[z], name});
  }
  return runs;
}

Shape bin_factors(const std::vector<std::int64_t>& bin, const Info& info) {
  if (bin.empty()) return ones;
  if (bin.size() > 2 && (bin.size() > 3 || bin[0] != 1)) {
    fail(ErrorKind::invalid_argument, "a scan is binned in y and x alone, not by {}.",
         fmt::join(bin, ", "));
  }
  return info.spread(
      std::vector<Index>{1, bin[std::max<std::size_t>(bin.size(), 2) - 2], bin.back()},
      "a factor to bin by", Index{1});
}

}  // namespace

struct FlatField::State {
  tomography::Settings settings;
  std::shared_ptr<const tomography::References> references;
};

FlatField::FlatField(const std::vector<FrameRun>& flats, const std::vector<FrameRun>& darks,
                     const FlatFieldOptions& options, const RunOptions& run) {
  const tomography::Settings settings(options);
  if (flats.empty()) fail(ErrorKind::mismatch, "there are no flats.");
  tomography::check_runs(runs_of(flats), runs_of(darks),
                         tomography::frame_shape(chain_of(flats[0].frames).info(), "flats"));
  Context context(run);
  tomography::Settings reading = settings;
  reading.options.trust_scan = options.trust_scan || is_too_small_to_check(flats[0].frames);
  state_ = std::make_shared<State>(
      State{settings, std::make_shared<tomography::References>(tomography::make_references(
                          runs_of(flats), runs_of(darks), {}, ones, reading, &context))});
  context.release_notes();
}

Volume FlatField::operator()(const Volume& radios, const std::vector<std::int64_t>& positions,
                             const std::vector<double>& currents, const RunOptions& run) const {
  const Volume::State& given = Volume::State::of(radios);
  const tomography::References& references = *state_->references;
  return naming(given.name(), [&] {
    const Shape frame = tomography::frame_shape(given.chain.info(), "radios");
    if (frame != references.frame) {
      fail(ErrorKind::mismatch, "the radios are {} x {}, but the flats are {} x {}.", frame[axis_y],
           frame[axis_x], references.frame[axis_y], references.frame[axis_x]);
    }
    const Index count = given.chain.info().shape[axis_z];
    for (const auto& [size, what] : {std::pair(std::ssize(positions), "indices"),
                                     std::pair(std::ssize(currents), "currents")}) {
      if (size != 0 && size != count)
        fail(ErrorKind::mismatch, "there are {} {} for {}.", size, what, counted(count, "radio"));
    }
    tomography::Correction correction{
        .references = state_->references,
        .settings = state_->settings,
        .wanted = {0, count},
        .name = given.name(),
        .air = tomography::locate_air(given.chain.info(), state_->settings.options.air),
        .energy = state_->settings.options.energy,
        .distance = state_->settings.options.distance};
    for (Index i = 0; i < count; ++i) {
      correction.frames.push_back({positions.empty() ? i : positions[i],
                                   currents.empty() ? std::nullopt : std::optional(currents[i])});
    }
    const std::vector<tomography::Moment> flats = tomography::moments_of(references.flats);
    // A caller who gives currents wants them used, so it is an error if some are missing.
    if ((!currents.empty() || flats[0].current) && !correction.settings.current)
      correction.settings.current = tomography::CurrentRule::per_flat;
    std::vector<Remark> ignored;
    correction.current =
        tomography::check_moments(correction.frames, flats, correction.settings, ignored);
    auto origin = std::make_shared<Origin>(*given.origin);
    origin->notes.insert(origin->notes.end(), references.notes.begin(), references.notes.end());
    // Only what comes from a file is ever resumed.
    if (!origin->path.empty()) origin->choices += digest_of(correction);
    const Chain checked = state_->settings.options.trust_scan
                              ? given.chain
                              : without_blanks(given.chain, given.name());
    // The flats are in memory, so this step tells runs apart but cannot be made again.
    Recipe recipe = given.recipe;
    recipe.steps.push_back(call_with("FlatField", state_->settings.options));
    return make_volume(tomography::correct(checked, correction, run), std::move(origin),
                       std::move(recipe));
  });
}

struct Scan::State {
  tomography::ScanParts parts;
  tomography::Settings settings;
  std::shared_ptr<const Origin> origin;
  std::map<char, Slice> early_crop;  ///< It applies to the raw projections, flats and darks.
  /// It applies to the corrected projections.
  std::map<char, Slice> late_crop;
  Shape factors = ones;
  Recipe recipe;

  /// Builds the corrected volume. If `run` is null nothing is read, and the result is an outline.
  Volume correct(const RunOptions* run) const {
    const auto cropped = [this](const Chain& chain) {
      return make_volume(chain, origin).crop(early_crop);
    };
    std::array runs{parts.flats, parts.darks, probe_projections(parts, origin->path.native())};
    for (auto& kind : runs) {
      for (tomography::Run& one : kind) {
        if (!early_crop.empty()) one.whole = one.frames;
        one.frames = chain_of(cropped(one.frames));
      }
    }
    Volume radios = cropped(parts.projections);
    if (factors != ones)
      radios = radios.astype(DType::float32).bin({1, factors[axis_y], factors[axis_x]}, "mean");
    const Chain late = chain_of(radios.crop(late_crop));
    return naming(origin->path.native(), [&] {
      late.require_whole();
      for (const auto& kind : std::span(runs).first(2)) {
        for (const tomography::Run& one : kind) one.frames.require_whole();
      }
      std::optional<Context> context;
      if (run != nullptr) context.emplace(*run);
      Context* const reading = context ? &*context : nullptr;
      auto references = std::make_shared<tomography::References>(
          parts.flats.empty()
              ? tomography::make_even_references(
                    tomography::frame_shape(chain_of(radios).info(), "it"), runs[2], settings,
                    reading)
              : tomography::make_references(runs[0], runs[1], runs[2], factors, settings, reading));
      if (context) context->release_notes();
      if (context && context->timings() != nullptr) run->profile(context->timings()->describe());
      auto noted = std::make_shared<Origin>(*origin);
      noted->notes.insert(noted->notes.end(), references->notes.begin(), references->notes.end());
      const Index lead = parts.projections.input_range(axis_z, {0, 1}).begin;
      const Range kept = late.input_range(axis_z, {0, late.info().shape[axis_z]});
      const tomography::Correction correction{
          std::move(references),
          settings,
          parts.current,
          parts.moments,
          {kept.begin - lead, kept.end - lead},
          origin->path.native(),
          tomography::locate_air(parts.projections.info(), settings.options.air, early_crop,
                                 factors),
          parts.energy,
          parts.distance};
      const Volume whole = make_volume(
          tomography::correct(chain_of(radios), correction, run != nullptr ? *run : RunOptions{}),
          noted);
      return make_volume(chain_of(whole.crop(late_crop)), std::move(noted), recipe);
    });
  }
};

std::vector<double> Scan::angles() const {
  return chain_of(outline()).info().angles();
}

std::vector<Remark> Scan::notes() const {
  return state_->parts.notes;
}

std::string Scan::describe() const {
  return tomography::describe_as_text(state_->parts);
}

Volume Scan::corrected(const RunOptions& run) const {
  return state_->correct(&run);
}

Volume Scan::outline() const {
  return state_->correct(nullptr);
}

Scan open_scan(const std::filesystem::path& path, const ScanOptions& scan,
               const FlatFieldOptions& options) {
  return tomography::open_scan_through(path, {scan, options}, std::identity());
}

Scan tomography::open_scan_through(const std::filesystem::path& path, const ScanRequest& request,
                                   const std::function<Chain(const Chain&)>& wrap) {
  const ScanOptions& scan = request.scan;
  const FlatFieldOptions& options = request.correction;
  const tomography::Settings settings(options);
  Scan::State state{tomography::find_parts(path, scan, settings), settings};
  state.parts.projections = wrap(state.parts.projections);
  state.origin = std::make_shared<Origin>(Origin{.path = without_trailing_slash(path),
                                                 .files = state.parts.files,
                                                 .notes = state.parts.notes,
                                                 .choices = digest_of(state.parts, options)});
  state.recipe.source = call_with("open_scan", ScanRequest{scan, options}, path);
  state.factors = bin_factors(scan.bin, state.parts.projections.info());
  // Where a pixel depends on its neighbours, cropping first would change it.
  const bool crops_first =
      state.factors != ones || !(settings.distortion_tile || options.paganin ||
                                 !options.air.empty() || options.hot_pixels || options.fill_dead);
  for (const auto& range : scan.crop)
    (crops_first && range.first != 'z' ? state.early_crop : state.late_crop).insert(range);
  state.correct(nullptr);
  return Scan(std::make_shared<Scan::State>(std::move(state)));
}

}  // namespace voxmill

#include "api/match_state.h"
#include "device/devices.h"
#include "formats/mrc.h"
#include "match/npy.h"
#include "match/quaternion.h"
#include "statistics/measure.h"
#include "store/staging.h"
#include "voxmill/voxmill.h"

namespace voxmill {
namespace {

std::optional<Input> optional_input(const std::optional<Volume>& volume, std::string_view role) {
  return volume ? std::optional(input_of(*volume, role)) : std::nullopt;
}

/// Refuses a set that the budget has no room for, before it is made.
std::vector<Rotation> make_set(double step, const RotationOptions& set, const Context& context) {
  const double all = set.dimensions == 3 && step >= 1 ? 40 / std::pow(step * degree, 3) : 0;
  const double kept = all / static_cast<double>(point_group(set.symmetry).size()) *
                      (1 - std::cos(set.cone.value_or(180) * degree)) / 2;
  const auto bytes = static_cast<Index>(all * 3 * sizeof(Quaternion) +
                                        (kept > 0 ? kept : 0) * 2 * sizeof(Rotation));
  if (bytes > 16 * mebibyte && bytes + context.baseline() > context.memory()) {
    fail(ErrorKind::memory,
         "a memory budget of {} is too small for the rotations of a step of {:.3g} degrees. Take a "
         "larger step, or allow at least {}M.",
         format_bytes(context.memory()), step, ceil_div(bytes + context.baseline(), mebibyte));
  }
  return rotation_set(step, set);
}

std::vector<Rotation> choose_rotations(const MatchOptions& options, const Input& tomogram,
                                       const Particle& particle, const Context& context) {
  RotationOptions set = options.rotation_options;
  set.dimensions = tomogram.shape()[axis_z] == 1 ? 2 : 3;
  if ((options.rotations.empty() ? 0 : 1) + (options.angular_step ? 1 : 0) +
          (options.diameter ? 1 : 0) >
      1) {
    fail(ErrorKind::invalid_argument,
         "give rotations, an angular step or a diameter, but only one of them.");
  }
  if (!options.rotations.empty()) {
    if (set.cone || point_group(set.symmetry).size() > 1)
      fail(ErrorKind::invalid_argument,
           "rotations that are given are all searched, so they take no symmetry or cone.");
    // An index must fit a float32.
    if (options.rotations.size() > std::size_t{1} << 24U)
      fail(ErrorKind::unsupported, "at most 16,777,216 rotations are searched.");
    check_rotations(options.rotations, set.dimensions == 2);
    return options.rotations;
  }
  if (options.angular_step) return make_set(*options.angular_step, set, context);
  if (!(options.diameter.value_or(1) > 0))
    fail(ErrorKind::invalid_argument, "the diameter must be positive.");
  const double diameter = options.diameter ? *options.diameter / tomogram.voxel_size().value_or(1)
                                           : 2 * particle.radius();
  const double step = std::clamp(2 / diameter / degree, 1.0, 180.0);
  std::vector<Rotation> rotations = make_set(step, set, context);
  context.note(
      fmt::format("a diameter of {:.3g} voxels gives an angular step of {:.3g} degrees, and {}.",
                  diameter, step, counted(std::ssize(rotations), "rotation")));
  return rotations;
}

/// "TS_01" of "TS_01.mrc.gz" and of "TS_01.ome.zarr".
std::string name_of(const Path& file) {
  Path name =
      std::filesystem::absolute(file.empty() ? "tomogram" : file).lexically_normal().filename();
  for (const std::string_view ending : {".gz", "", ".ome"}) {
    if (ending.empty() || to_lower(name.extension().native()) == ending) name = name.stem();
  }
  return valid_utf8(name.native());
}

/// What stands in for the voxels that are not finite, whose number it notes.
double choose_fill(const SearchInputs& inputs, const Context& context, Json& provenance) {
  const Score score = inputs.particle.score();
  const double nothing = score == Score::mcc ? std::numeric_limits<double>::quiet_NaN() : 0;
  if (dtype_kind(inputs.tomogram.info().dtype) != 'f') return nothing;
  RunOptions run = context.options();
  run.device = "auto";
  run.profile = nullptr;
  Context measuring(run);
  const Surveyor surveyor{inputs.tomogram.volume(), measuring, inputs.tomogram.file()};
  constexpr double most = std::numeric_limits<double>::max();
  const Index odd = product(inputs.tomogram.shape()) -
                    measure_histogram(surveyor, {1, {{-most, most}}}).counts[0];
  provenance.member("not_finite") = odd;
  if (odd == 0) return nothing;
  const bool left_out = score == Score::mcc || score == Score::cc;
  context.note(fmt::format("{} of the tomogram {} NaN or infinite, and {}.", counted(odd, "voxel"),
                           odd == 1 ? "is" : "are",
                           left_out ? "left out" : "masked with the median of the others"));
  if (left_out) return nothing;
  const double median = measure_quantiles(surveyor, {0.5})[0];
  return std::isnan(median) ? 0 : median;
}

/// The tomogram's geometry, for float32.
Info map_info(const Info& tomogram) {
  Info info{tomogram.shape, DType::float32, tomogram.axes, tomogram.has_voxel_size};
  info.axes[axis_t] = info.axes[axis_c] = {};
  return info;
}

void search_into_memory(Search& search, double fill, const Info& info, Match::State& state) {
  std::vector<SinkPtr> sinks;
  for (std::size_t i = 0; i < map_stems.size(); ++i) {
    const auto buffer = std::make_shared<Buffer>(info.byte_count());
    const View view = View::dense(buffer->bytes().data(), info.dtype, Box::of(info.shape));
    sinks.push_back(make_memory_sink(view));
    state.maps.emplace_back(std::make_shared<Volume::State>(Volume::State{
        Chain(make_memory_source(view, false, buffer), info), std::make_shared<Origin>()}));
  }
  state.record.totals = search.run(fill, *sinks[0], *sinks[1]);
}

void search_into_folder(Search& search, double fill, const Info& info, const Path& folder,
                        Match::State& state, const RunOptions& run) {
  std::vector<SinkPtr> sinks;
  std::vector<std::string> unheard;
  const auto mrc = [&](std::string_view stem) { return folder / fmt::format("{}.mrc", stem); };
  for (const std::string_view stem : map_stems)
    sinks.push_back(make_mrc_sink(mrc(stem), info, false, unheard));
  state.record.totals = search.run(fill, *sinks[0], *sinks[1]);
  const RunOptions quiet{run.threads, run.memory, run.whole_process, "cpu", run.progress};
  for (const std::string_view stem : map_stems) {
    if (state.record.maps != "zarr") break;
    // Tiles are not whole chunks, so the way to Zarr leads through MRC.
    open(mrc(stem)).write(folder / state.record.map_file(stem),
                          {.method = stem == map_stems[0] ? "max" : "stride"}, quiet);
    remove_tree(mrc(stem));
  }
  write_rotations(folder / rotations_file, state.rotations);
  write_record(folder, state.record);
}

/// "auto" becomes a real GPU, if there is one and both it and the budget have room.
RunOptions with_device(RunOptions run, const Volume& tomogram, std::string& remark) {
  constexpr Index room = gibibyte;
  if (run.device != "auto" || (run.memory > 0 && run.memory < room)) return run;
  const auto& memory = Volume::State::of(tomogram).chain.source().layout().memory;
  const Accelerator* const holder = memory ? device_of(*memory).accelerator() : nullptr;
  DeviceEntry gpu = find_gpu_for_matching(holder != nullptr ? holder->facts().name : "");
  if (gpu.name.empty()) return run;
  try {
    if (gpu.fault.empty() && find_devices(gpu.name)[0]->accelerator()->free_bytes() < room)
      gpu.fault = "it has little memory to spare.";
  } catch (const Error& error) {
    gpu.fault = error.what();
  }
  if (gpu.fault.empty()) run.device = gpu.name;
  remark = gpu.fault.empty()
               ? fmt::format("the search runs on {}, {}.", gpu.name, gpu.description)
               : fmt::format("the search runs on the CPU and not on {}: {}", gpu.name, gpu.fault);
  return run;
}

}  // namespace

Match match(const Volume& tomogram, const Volume& particle, const MatchOptions& options,
            const RunOptions& run) {
  std::string remark;
  Context context(with_device(run, tomogram, remark));
  if (!remark.empty()) context.note(remark);
  const Score score = parse_score(options.score);
  if (options.maps != "mrc" && options.maps != "zarr")
    fail(ErrorKind::invalid_argument, "maps must be mrc or zarr, not '{}'.", options.maps);
  const Input target = input_of(tomogram, "the tomogram");
  const std::optional<Input> target_mask = optional_input(options.target_mask, "the target mask");
  if (target_mask && target_mask->shape() != target.shape()) {
    naming(target_mask->file(), [&] {
      fail(ErrorKind::mismatch,
           "the target mask is {}, but the tomogram is {}. They must have one shape.",
           target_mask->info().format(target_mask->shape()), target.info().format(target.shape()));
    });
  }
  Path folder = without_trailing_slash(options.output);
  if (is_folder(folder)) folder = canonical(folder);
  std::vector<Path> files;
  for (const auto& volume :
       {std::optional(tomogram), std::optional(particle), options.mask, options.target_mask}) {
    if (volume)
      std::ranges::copy(Volume::State::of(*volume).origin->files, std::back_inserter(files));
  }
  const auto check_folder = [&] {
    check_match_folder(without_trailing_slash(options.output), options.overwrite, files);
  };
  if (!folder.empty()) {
    check_folder();
    if (is_within(".", folder))
      fail(ErrorKind::exists,
           "{}: the output folder is replaced whole, so it cannot be the working directory.",
           options.output.native());
    if (!target.voxel_size()) {
      naming(target.file(), [] {
        fail(ErrorKind::mismatch,
             "the tomogram states no voxel size, which its picks need. Pass --voxel-size, in "
             "angstroms.");
      });
    }
  }
  SearchInputs inputs{
      target,
      target_mask,
      Particle(target, input_of(particle, "the template"), optional_input(options.mask, "the mask"),
               score, options.order, context),
      {},
      options.float64};
  inputs.rotations = choose_rotations(options, target, inputs.particle, context);
  Search search = naming(target.file(), [&] { return Search(inputs, context); });

  const auto state = std::make_shared<Match::State>();
  state->report = {.plan = search.describe(), .peak_bytes = search.peak_bytes()};
  state->record = {options.name.empty() ? name_of(target.file()) : options.name,
                   target.shape(),
                   target.voxel_size(),
                   inputs.particle.radius(),
                   {},
                   options.maps,
                   Json::Object{{"version", version()},
                                {"tomogram", valid_utf8(target.file())},
                                {"template", valid_utf8(Volume::State::of(particle).name())},
                                {"score", options.score},
                                {"order", options.order},
                                {"symmetry", options.rotation_options.symmetry}}};
  state->rotations = inputs.rotations;
  if (!folder.empty())
    format_picks(picks_file, {}, state->record, {},
                 context);  // refuses a name that they cannot hold
  if (options.dry_run) {
    state->report.plan +=
        fmt::format("{:<12} about {}{}\n", "time", format_duration(search.estimate()),
                    target_mask ? ", less the tiles that the target mask leaves out" : "");
    context.release_notes();
    return Match(state);
  }
  if (target_mask) {
    Context measuring = quiet_context(context, context.memory() - context.baseline());
    const auto ends =
        measure_quantiles({target_mask->volume(), measuring, target_mask->file()}, {0, 1});
    if (!(ends[0] < 0 || ends[1] > 0))
      naming(target_mask->file(),
             [] { fail(ErrorKind::mismatch, "the target mask is empty: all of it is 0."); });
  }

  std::optional<Staging> staging;
  if (!folder.empty())
    staging.emplace(folder.native() + ".partial", Json::Object{{"task", "match"}});
  const double fill = choose_fill(inputs, context, state->record.provenance);
  if (!staging) {
    search_into_memory(search, fill, map_info(target.info()), *state);
    context.release_notes();
    return Match(state);
  }
  search_into_folder(search, fill, map_info(target.info()), staging->content(), *state, run);
  context.release_notes();
  inputs.rotations = state->rotations = std::vector<Rotation>();
  const Match staged = open_match(staging->content());
  std::vector<Pick> picks;
  try {
    RunOptions picking = run;
    picking.device = "cpu";
    picks = staged.pick({}, picking);
  } catch (const Error& error) {
    // Hours of searching must not be lost over picks, which can be made again.
    if (error.kind() != ErrorKind::memory) throw;
    context.note(fmt::format("{} is left empty: {}", picks_file, error.what()));
  }
  staged.write_picks(staging->content() / picks_file, picks);
  context.note(fmt::format("{} holds {}.", picks_file, counted(std::ssize(picks), "pick")));
  sync_tree(staging->content());
  check_folder();
  staging->publish(staging->content(), folder);
  context.release_notes();
  state->report.bytes_written = 2 * map_info(target.info()).byte_count();
  state->rotations = staged.rotations();
  state->folder = folder;
  for (const std::string_view stem : map_stems)
    state->maps.push_back(open(std::filesystem::absolute(folder) / state->record.map_file(stem)));
  return Match(state);
}

}  // namespace voxmill

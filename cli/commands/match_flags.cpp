#include "commands/match_flags.h"

#include "console.h"
#include "values.h"

namespace voxmill::cli {
namespace {

constexpr std::string_view mark = "{name}";

Volume warned(Volume volume) {
  warn(volume.notes());
  return volume;
}

std::string named(std::string path, const std::string& name) {
  for (std::size_t at = 0; (at = path.find(mark, at)) != std::string::npos; at += name.size())
    path.replace(at, mark.size(), name);
  return path;
}

auto file_in(PerTilt& value) {
  return [&value](Text text) { value = std::filesystem::path(text); };
}

void add_filter_flags(Command& command, FilterOptions& filters) {
  const auto take_defocus = [&](Text text) {
    const bool is_number = text.find_first_not_of("0123456789.+-e") == std::string::npos;
    filters.defocus =
        is_number ? PerTilt(std::vector{parse_real(text)}) : std::filesystem::path(text);
  };
  command.add(
      "The tilt series ({name} in a path stands for the tomogram's)",
      {
          {"--tilts", "F",
           "Angles: .tlt, .rawtlt, .aln, or with what else they have .mdoc and .star",
           file_in(filters.tilts)},
          {"--tilt-range", "LO,HI", "Or a binary wedge, in degrees",
           [&](Text text) { filters.tilt_range = parse_pair(text); }},
          {"--dose", "F", "Accumulated before each tilt, in e/A2: a list, .mdoc or .star",
           file_in(filters.dose)},
          {"--dose-per-tilt", "D", "In e/A2, taken in the order of the mdoc",
           real_in(filters.dose_per_tilt)},
          {"--dose-weighting", "W", "grant (default) or b-factor",
           store_in(filters.dose_weighting)},
          {"--defocus", "F|UM", "IMOD's, CTFFIND's or RELION's file; or micrometers, one or a list",
           take_defocus},
          {"--phase-flipped", "", "The tomogram is corrected for the CTF",
           set(filters.phase_flipped)},
          {"--voltage", "KV", "Default: as the files above say, or 300", real_in(filters.voltage)},
          {"--spherical-aberration", "MM", "Default: as the files above say, or 2.7",
           real_in(filters.spherical_aberration)},
          {"--amplitude-contrast", "Q", "Default: as the files above say, or 0.07",
           real_in(filters.amplitude_contrast)},
          {"--phase-shift", "DEG", "Default: as the defocus file says, or 0",
           real_in(filters.phase_shift)},
          {"--tilt-axis", "AXIS", "Default y; --tilt-axis=-y reverses the angles",
           store_in(filters.tilt_axis)},
          {"--beam-axis", "AXIS", "Default z", store_in(filters.beam_axis)},
      });
  command.add(
      "Filters",
      {
          {"--lowpass", "A", "A Gaussian that passes half at this resolution",
           real_in(filters.lowpass)},
          {"--highpass", "A", "Likewise", real_in(filters.highpass)},
          {"--whiten", "", "Flatten the spectrum of the tomogram's noise", set(filters.whiten)},
          {"--suppress-beads", "N", "Blank what is over N deviations from the median; try 6",
           real_in(filters.suppress_beads)},
      });
}

}  // namespace

void SceneFlags::add_to(Command& command) {
  command.add("Template",
              {
                  {"--mask", "F", "Of the template's shape (default: a soft sphere round it)",
                   store_in(mask_)},
                  {"--invert", "", "Reverse its contrast, as for a model and dark particles",
                   set(options.invert)},
                  {"--mirror", "", "Take its mirror image", set(options.mirror)},
                  {"--order", "N", "Of the spline that rotates it, 0 to 5 (default 3)",
                   count_in(options.order, 0)},
              });
  add_filter_flags(command, options.filters);
  command.add(parameters_of(input_));
}

Volume SceneFlags::open_tomogram(const std::string& path) const {
  OpenOptions input = input_;
  if (!input.voxel_size.empty() && input.unit.empty()) input.unit = "angstrom";
  return warned(open(path, input));
}

Volume SceneFlags::open_particle(const Volume& tomogram) const {
  Volume volume = open_template(particle, tomogram);
  std::vector<Remark> notes = volume.notes();
  std::erase_if(
      notes, [this](const Remark& note) { return options.invert && note.code == "bright_model"; });
  warn(notes);
  return volume;
}

MatchOptions SceneFlags::options_for(const Volume& tomogram, const std::string& name) const {
  const std::string file = tomogram_stem(tomogram);
  MatchOptions own = options;
  own.name = name;
  if (const std::size_t at = own.name.find(mark); at != std::string::npos) {
    const std::string after = own.name.substr(at + mark.size());
    if (file.size() <= at + after.size() || !file.starts_with(own.name.substr(0, at)) ||
        !file.ends_with(after))
      throw Error(ErrorKind::mismatch,
                  file + " is not of the form " + own.name + ", which --name gives.");
    own.name = file.substr(at, file.size() - at - after.size());
  }
  // The files of a tomogram are called after its own file, or after its tilt series.
  const auto filled = [&](const std::string& path) {
    if (!own.name.empty()) return named(path, own.name);
    std::error_code ignored;
    return named(
        path, std::filesystem::exists(named(path, file), ignored) ? file : tomogram_name(tomogram));
  };
  if (!mask_.empty()) own.mask = warned(open(mask_));
  if (!target_mask.empty()) own.target_mask = warned(open(filled(target_mask)));
  for (PerTilt* const list : {&own.filters.tilts, &own.filters.dose, &own.filters.defocus}) {
    if (auto* const path = std::get_if<std::filesystem::path>(list)) *path = filled(*path);
  }
  return own;
}

void add_picking_flags(Command& command, PickOptions& picking) {
  command.add(
      "Picking",
      {
          {"--false-alarms", "N",
           "Cut off where noise alone would give this many picks (default 1)",
           real_in(picking.false_alarms)},
          {"--count", "N", "Or take the best N of each tomogram", count_in(picking.count, 1)},
          {"--min-score", "S", "Or take all from this score on", real_in(picking.min_score)},
          {"--min-distance", "A", "Between picks (default: the mask's radius)",
           real_in(picking.min_distance)},
          {"--border", "A", "Stay this far from the tomogram's edges", real_in(picking.border)},
          {"--whole-voxels", "", "Do not refine positions to a fraction of a voxel",
           [&](Text /*empty*/) { picking.subvoxel = false; }},
          {"--refine", "", "Then fit each pick to the tomogram; the cut-off applies before that",
           set(picking.refine)},
      });
}

void add_export_flags(Command& command, ExportOptions& writing) {
  command.add(
      "Output",
      {
          {"--format", "F",
           "relion5, relion4, warp, dynamo or tsv (default: by .star, .tbl or .tsv)",
           store_in(writing.format)},
          {"--name", "NAME", "Of the tomogram, in place of its own", store_in(writing.name)},
          {"--tilt-pixel-size", "A",
           "Pixel size that rlnCoordinateX counts; for relion4, that of the unbinned tilt series",
           real_in(writing.tilt_pixel_size)},
          {"--overwrite", "", "Replace a file that exists", set(writing.overwrite)},
      });
}

}  // namespace voxmill::cli

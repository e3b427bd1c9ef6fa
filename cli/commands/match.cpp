#include <algorithm>

#include "commands/match_flags.h"
#include "console.h"
#include "values.h"

namespace voxmill::cli {
namespace {

struct MatchValues {
  std::vector<std::string> paths;
  std::string rotations;
  SceneFlags scene;
  RunFlags running;
};

/// A flag takes one file, so that a second one lands among the paths.
void check_side_files(const MatchValues& values) {
  const FilterOptions& filters = values.scene.options.filters;
  for (const auto& [flag, list] :
       {std::pair("--tilts", &filters.tilts), std::pair("--dose", &filters.dose),
        std::pair("--defocus", &filters.defocus)}) {
    const auto* const given = std::get_if<std::filesystem::path>(list);
    if (given == nullptr || !given->has_extension()) continue;
    for (const std::filesystem::path path : values.paths) {
      std::error_code ignored;
      if (path.extension() != given->extension() ||
          !std::filesystem::is_regular_file(path, ignored))
        continue;
      throw Error(ErrorKind::invalid_argument,
                  path.native() + ": " + flag + " takes one file. To give each tomogram its own, " +
                      "write " + flag + " '{name}" + given->extension().native() + "'.");
    }
  }
}

/// Python takes the mask after the template. Here that would search the template for its mask.
void check_order(const MatchValues& values, const std::vector<Volume>& tomograms,
                 const Volume& particle) {
  if (values.scene.has_mask() || tomograms.back().shape() != particle.shape() ||
      tomograms[0].shape() == particle.shape())
    return;
  const std::string text = values.paths[tomograms.size() - 1] + " is the size of the template, " +
                           values.scene.particle +
                           ", and stands among the tomograms. A mask is given by --mask.";
  warn({text});
}

void run_match(MatchValues& values) {
  SceneFlags& scene = values.scene;
  if (values.paths.size() < 3)
    throw Error(ErrorKind::invalid_argument,
                "TOMOGRAM, TEMPLATE and OUTDIR are required. See voxmill match --help.");
  const std::string& output = values.paths.back();
  if (output.empty())
    throw Error(ErrorKind::invalid_argument, "the output folder's name is empty.");
  check_side_files(values);
  scene.particle = values.paths[values.paths.size() - 2];
  std::vector<Volume> tomograms;
  for (std::size_t i = 0; i + 2 < values.paths.size(); ++i)
    tomograms.push_back(scene.open_tomogram(values.paths[i]));
  const Volume particle = scene.open_particle(tomograms[0]);
  check_order(values, tomograms, particle);
  if (!values.rotations.empty()) scene.options.rotations = read_rotations(values.rotations);
  values.running.run(output, scene.options.dry_run, [&](const RunOptions& run) {
    if (tomograms.size() == 1) {
      MatchOptions options = scene.options_for(tomograms[0], scene.options.name);
      options.output = output;
      return match(tomograms[0], particle, options, run).report();
    }
    Report sum;
    const auto options_for = [&](const std::string& stem) {
      return scene.options_for(*std::ranges::find(tomograms, stem, tomogram_stem),
                               scene.options.name);
    };
    for (const Match& result : match_all(tomograms, particle, output, options_for, run)) {
      sum.plan += one_line(result.name()) + ":\n" + result.report().plan;
      if (scene.options.dry_run || values.running.is_part()) continue;
      std::int64_t bytes = 8;
      for (const std::int64_t length : result.scores().shape()) bytes *= length;
      sum.bytes_written += bytes;
    }
    return sum;
  });
}

}  // namespace

Command match_command() {
  const auto values = std::make_shared<MatchValues>();
  MatchValues& v = *values;
  MatchOptions& options = v.scene.options;
  Command command{
      "match", "Search tomograms for a template over all rotations. Lengths are angstroms",
      "voxmill match TS_01.mrc ribosome.mrc results --angular-step 7 --tilts TS_01.tlt --whiten"};
  command.arguments.push_back(
      {.name = "PATHS",
       .placeholder = "TOMOGRAM... TEMPLATE OUTDIR",
       .help = "The template is a map with the tomograms' contrast, or a PDB or mmCIF file. "
               "OUTDIR gets the scores, their rotations and picks.star",
       .take = [&](Text text) { v.paths.push_back(text); },
       .repeats = true});
  command.add(
      "Search",
      {
          {"--coarse-to-fine", "", "Search a binned tomogram, and then only its candidates",
           set(options.coarse_to_fine)},
          {"--candidates", "N",
           "Number of its peaks to fit at full resolution (default: all that could pass the "
           "cut-off)",
           count_in(options.candidates, 1)},
          {"--background", "", "Take away the scores of a template with scrambled phases",
           set(options.background)},
          {"--target-mask", "F", "Of the tomogram's shape: where it is 0, nothing is searched",
           store_in(v.scene.target_mask)},
          {"--score", "S", "flc (default), cc, lcc or mcc", store_in(options.score)},
          {"--float64", "", "Compute in double precision, as a check", set(options.float64)},
      });
  const auto take_axis = [&](Text text) {
    const std::vector<double> axis = parse_reals(text);
    if (axis.size() != 3)
      throw Error(ErrorKind::invalid_argument,
                  "'" + text + "' is not three numbers, such as 0,1,0.");
    options.rotation_options.cone_axis = {axis[0], axis[1], axis[2]};
  };
  command.add(
      "Rotations",
      {
          {"--angular-step", "DEG", "No orientation is farther than this from one that is tried",
           real_in(options.angular_step)},
          {"--diameter", "A", "Or find the step from the particle's size (default: the mask's)",
           real_in(options.diameter)},
          {"--rotations", "F.npy", "Or these N x 3 x 3 matrices", store_in(v.rotations)},
          {"--symmetry", "G", "Of the template: Cn, Dn, T, O or I, with RELION's axes",
           store_in(options.rotation_options.symmetry)},
          {"--cone", "DEG", "Keep the template's z axis within this angle of the cone's",
           real_in(options.rotation_options.cone)},
          {"--cone-axis", "X,Y,Z", "Default: 0,0,1", take_axis},
      });
  v.scene.add_to(command);
  add_picking_flags(command, options.picking);
  command.add(
      "Output",
      {
          {"--report", "", "Also write report.html and average.mrc", set(options.report)},
          {"--name", "NAME",
           "For rlnTomoName (default: the tilt series' name, by the file's); or the file name's "
           "form, as {name}_Vol",
           store_in(options.name)},
          {"--maps", "FORMAT", "mrc (default) or zarr", store_in(options.maps)},
          {"--overwrite", "", "Replace the results of another search", set(options.overwrite)},
      });
  v.running.add_to(command, options.dry_run);
  command.run = [values] { run_match(*values); };
  return command;
}

}  // namespace voxmill::cli

#include "console.h"
#include "shared_flags.h"
#include "values.h"

namespace voxmill::cli {
namespace {

struct Values {
  std::string tomogram;
  std::string particle;
  std::string output;
  std::string mask;
  std::string target_mask;
  std::string rotations;
  OpenOptions input;
  MatchOptions options;
  RunFlags running;
};

Volume open_and_warn(const std::string& path, const OpenOptions& options = {}) {
  Volume volume = open(path, options);
  warn(volume.notes());
  return volume;
}

void run(Values& values) {
  MatchOptions& options = values.options;
  if (values.output.empty())
    throw Error(ErrorKind::invalid_argument, "the output folder's name is empty.");
  if (!values.input.voxel_size.empty() && values.input.unit.empty()) values.input.unit = "angstrom";
  const Volume tomogram = open_and_warn(values.tomogram, values.input);
  const Volume particle = open_and_warn(values.particle);
  if (!values.mask.empty()) options.mask = open_and_warn(values.mask);
  if (!values.target_mask.empty()) options.target_mask = open_and_warn(values.target_mask);
  if (!values.rotations.empty()) options.rotations = read_rotations(values.rotations);
  options.output = values.output;
  values.running.run(values.output, options.dry_run, [&](const RunOptions& run) {
    return match(tomogram, particle, options, run).report();
  });
}

}  // namespace

Command match_command() {
  using Text = const std::string&;
  const auto values = std::make_shared<Values>();
  Values& v = *values;
  MatchOptions& options = v.options;
  Command command{"match",
                  "Search a tomogram for a template over all rotations. Lengths are angstroms",
                  "voxmill match tomogram.mrc ribosome.mrc results --angular-step 7"};
  command.add_positional("TOMOGRAM", input_help, v.tomogram);
  command.add_positional("TEMPLATE",
                         "With the tomogram's contrast; resampled if its voxel size is another",
                         v.particle);
  command.add_positional("OUTDIR", "For the scores, their rotations, and picks.star", v.output);
  command.add(
      "Scoring",
      {
          {"--mask", "F", "Of the template's shape (default: a soft sphere round it)",
           store_in(v.mask)},
          {"--target-mask", "F", "Of the tomogram's shape: where it is 0, nothing is searched",
           store_in(v.target_mask)},
          {"--score", "S", "flc (default), cc, lcc or mcc", store_in(options.score)},
          {"--order", "N", "Of the spline that rotates the template, 0 to 5 (default 3)",
           [&](Text text) { options.order = parse_count(text, 0); }},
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
           [&](Text text) { options.angular_step = parse_real(text); }},
          {"--diameter", "A", "Or the step is 2 voxels over this (default: the mask's)",
           [&](Text text) { options.diameter = parse_real(text); }},
          {"--rotations", "F.npy", "Or these N x 3 x 3 matrices", store_in(v.rotations)},
          {"--symmetry", "G", "Of the template: Cn, Dn, T, O or I, with RELION's axes",
           store_in(options.rotation_options.symmetry)},
          {"--cone", "DEG", "Keep the template's z axis within this angle of the cone's",
           [&](Text text) { options.rotation_options.cone = parse_real(text); }},
          {"--cone-axis", "X,Y,Z", "Default: 0,0,1", take_axis},
      });
  command.add(
      "Output",
      {
          {"--name", "NAME", "For rlnTomoName (default: the tomogram's file name, less its ending)",
           store_in(options.name)},
          {"--maps", "FORMAT", "mrc (default) or zarr", store_in(options.maps)},
          {"--overwrite", "", "Replace the results of another search", set(options.overwrite)},
      });
  add_input_flags(command, v.input);
  v.running.add_to(command, options.dry_run);
  command.run = [values] { run(*values); };
  return command;
}

}  // namespace voxmill::cli

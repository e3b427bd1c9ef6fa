#include "base/fingerprint.h"
#include "run_flags.h"
#include "values.h"
#include "voxmill/voxmill.h"

namespace voxmill::cli {
namespace {

struct TemplateValues {
  std::string model;
  std::string output;
  std::string mask;
  std::optional<double> map_voxel_size;
  TemplateOptions options;
  bool overwrite = false;
  RunFlags running;
};

/// Returns the side of the box.
std::int64_t make(const TemplateValues& values, const RunOptions& run) {
  const auto is_same = [](const std::string& a, const std::string& b) {
    return full_name(a) == full_name(b);
  };
  if (is_same(values.model, values.output) || is_same(values.model, values.mask) ||
      is_same(values.output, values.mask))
    throw Error(ErrorKind::exists,
                "the model, the template and the mask must be three files. Choose another output.");
  const Template made =
      values.map_voxel_size
          ? make_template(
                open(values.model, {.voxel_size = {*values.map_voxel_size}, .unit = "angstrom"}),
                values.options, run)
          : make_template(values.model, values.options, run);
  for (const bool dry_run : {true, false}) {
    made.density.write(values.output, {.overwrite = values.overwrite, .dry_run = dry_run});
    if (!values.mask.empty())
      made.mask.write(values.mask, {.overwrite = values.overwrite, .dry_run = dry_run});
  }
  return made.density.shape()[0];
}

}  // namespace

Command template_command() {
  const auto values = std::make_shared<TemplateValues>();
  TemplateOptions& options = values->options;
  Command command{
      "template",
      "Make a template and its mask from a map or an atomic model. Lengths are angstroms",
      "voxmill template 6qzp.cif ribosome.mrc --voxel-size 13.5 --invert --mask mask.mrc"};
  command.add_positional("MODEL", "A map, or a PDB or mmCIF file; gzipped too", values->model);
  command.add_positional("OUT", "The template, such as ribosome.mrc", values->output);
  command.add(
      "Template",
      {
          {"--voxel-size", "A", "Of the tomogram. Required", real_in(options.voxel_size)},
          {"--box", "N", "In voxels (default: a size that holds the mask)",
           count_in(options.box, 1)},
          {"--lowpass", "A", "A Gaussian that passes half here (default: two voxels)",
           real_in(options.lowpass)},
          {"--invert", "", "For dark particles", set(options.invert)},
          {"--mirror", "", "For a tomogram of the other hand", set(options.mirror)},
          {"--assembly", "ID", "Of a model (default: its first), or none",
           store_in(options.assembly)},
          {"--map-voxel-size", "A", "In place of the map's own", real_in(values->map_voxel_size)},
      });
  command.add("Mask",
              {
                  {"--mask", "OUT", "Also write a soft mask", store_in(values->mask)},
                  {"--mask-shape", "S", "sphere (default), ellipsoid, cylinder or density",
                   store_in(options.mask_shape)},
                  {"--mask-size", "A,...",
                   "A radius; radii Z,Y,X; half height and radius; or a distance from the density",
                   [&](Text text) { options.mask_size = parse_reals(text); }},
                  {"--mask-edge", "A", "Over which it falls to 0 (default: three voxels)",
                   real_in(options.mask_edge)},
                  {"--threshold", "Q", "What counts as density, of the greatest (default 0.15)",
                   real_in(options.threshold)},
              });
  command.add("Running",
              {{"--overwrite", "", "Replace outputs that exist", set(values->overwrite)}});
  values->running.add_to(command);
  command.run = [values] {
    std::int64_t side = 0;
    values->running.watch_with_late_notes(
        [&](const RunOptions& run) { side = make(*values, run); });
    values->running.conclude(
        "wrote a box of " + std::to_string(side) + " voxels to " + values->output +
        (values->mask.empty() ? "." : ", and its mask to " + values->mask + "."));
  };
  return command;
}

}  // namespace voxmill::cli

#include "base/fingerprint.h"
#include "run_flags.h"
#include "tasks/match/parameters.h"

namespace voxmill::cli {
namespace {

struct TemplateValues {
  std::string model;
  std::string output;
  std::string mask;
  TemplateOptions options;
  bool overwrite = false;
  RunFlags running;
};

/// Writes the template and its mask, and returns the side of their box.
std::int64_t write_template(const TemplateValues& values, const RunOptions& run) {
  const auto is_same = [](const std::string& a, const std::string& b) {
    return full_name(a) == full_name(b);
  };
  if (is_same(values.model, values.output) || is_same(values.model, values.mask) ||
      is_same(values.output, values.mask))
    throw Error(ErrorKind::exists,
                "the model, the template and the mask must be three files. Choose another output.");
  const Template made = make_template(values.model, values.options, run);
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
  Command command{
      "template",
      "Make a template and its mask from a map or an atomic model. Lengths are angstroms",
      "voxmill template 6qzp.cif ribosome.mrc --voxel-size 13.5 --invert --mask mask.mrc"};
  command.add_positional("MODEL", "A map, or a PDB or mmCIF file. It may be gzipped",
                         values->model);
  command.add_positional("OUT", "The template to write, such as ribosome.mrc", values->output);
  command.add(parameters_of(values->options));
  command.add("Mask", {{"--mask", "OUT", "Also write a soft mask", store_in(values->mask)}});
  command.add("Running",
              {{"--overwrite", "", "Replace outputs that exist", set(values->overwrite)}});
  values->running.add_to(command);
  command.run = [values] {
    std::int64_t side = 0;
    values->running.watch_with_late_notes(
        [&](const RunOptions& run) { side = write_template(*values, run); });
    values->running.conclude(
        "wrote a box of " + std::to_string(side) + " voxels to " + values->output +
        (values->mask.empty() ? "." : ", and its mask to " + values->mask + "."));
  };
  return command;
}

}  // namespace voxmill::cli

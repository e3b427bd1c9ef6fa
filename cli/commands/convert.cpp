#include <fmt/format.h>

#include "console.h"
#include "shared_flags.h"

namespace voxmill::cli {
namespace {

void refuse_layout(const WriteOptions& layout) {
  const bool has_levels = layout.levels || !layout.fractional_factors.empty() ||
                          !layout.shapes.empty() || !layout.paths.empty();
  const bool has_storage = !layout.chunks.empty() || layout.shards || !layout.codec.empty() ||
                           !layout.separator.empty() || layout.fill_value != 0;
  if (has_levels || has_storage || !layout.ome_version.empty() || !layout.attributes.empty())
    throw Error(
        ErrorKind::invalid_argument,
        "--into keeps the array's layout, and of those flags takes only --method and --label.");
}

}  // namespace

Command convert_command() {
  struct Values {
    std::string in;
    std::string out;
    OpenOptions input;
    StepFlags steps;
    WriteOptions layout;
    RunFlags running;
    bool into = false;
  };
  const auto values = std::make_shared<Values>();
  Command command{
      "convert", "Write a volume or a plate as an OME-Zarr pyramid, OME-TIFF or MRC, in one pass",
      "voxmill convert stack.tif out.ome.zarr --voxel-size 2,0.5,0.5 --unit um --memory 1G"};
  command.add_positional("IN", input_help, values->in);
  command.add_positional(
      "OUT", "By its ending .zarr, .ozx, .zip, .tif or .mrc; or IMAGE/labels/NAME", values->out);
  add_input_flags(command, values->input);
  values->steps.add_to(command);
  add_layout_flags(command, values->layout);
  command.add(
      "Input",
      {{"--image-only", "", "Leave behind labels, tables and unknown attributes",
        set(values->layout.image_only)},
       {"--keep-levels", "", "Give the output's levels the shapes and paths of the input's",
        set(values->layout.keep_levels)},
       {"--skip-broken", "",
        "Leave out wells, images and labels that cannot be read; fill missing planes with zeros",
        set(values->layout.skip_broken)}});
  command.add("Running",
              {{"--into", "", "OUT is an existing Zarr array. With --method, zoom to its shape",
                set(values->into)}});
  values->running.add_to(command, values->layout.dry_run);
  command.run = [values] {
    const WriteOptions& layout = values->layout;
    const auto steps = [&](const Volume& volume, const RunOptions& run) {
      StepFlags own = values->steps;
      if (layout.label) own.treat_as_labels();
      return layout.dry_run ? own.rehearse(volume) : own.apply(volume, run);
    };
    if (values->into) refuse_layout(layout);
    std::optional<Volume> volume;
    const auto listed = list_images(values->in);
    if (values->into && listed.size() > 1) {
      throw Error(
          ErrorKind::mismatch,
          fmt::format("{}: it holds {} images, and an array can hold one. Choose one, such as {}.",
                      values->in, listed.size(), listed[0].native()));
    }
    const std::size_t images = values->into ? 0 : listed.size();
    // The library fills an image's gaps before the steps, which may read all of it.
    const bool fills_first = layout.skip_broken && !values->into && values->steps.needs_quantiles();
    if (images == 0 && !fills_first) {
      warn(volume.emplace(open(values->in, values->input)).notes());
    } else if (images > 1) {
      values->steps.leave_limits_untold();
    }
    values->running.run(values->out, layout.dry_run, [&](const RunOptions& run) {
      if (!volume)
        return voxmill::convert(values->in, values->out, layout, {values->input, steps}, run);
      if (values->into)
        return steps(*volume, run)
            .write_into(values->out,
                        {layout.method, layout.dry_run, layout.label, layout.skip_broken}, run);
      return convert(*volume, values->steps, values->out, layout, run);
    });
  };
  return command;
}

}  // namespace voxmill::cli

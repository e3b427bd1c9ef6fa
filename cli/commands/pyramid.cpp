#include "shared_flags.h"
#include "values.h"

namespace voxmill::cli {

Command pyramid_command() {
  struct Values {
    std::string image;
    PyramidOptions options;
    RunFlags running;
  };
  const auto values = std::make_shared<Values>();
  PyramidOptions& options = values->options;
  Command command{"pyramid",
                  "Add or rebuild the levels of OME-Zarr images and their labels, in place",
                  "voxmill pyramid embryo.ome.zarr --levels 5"};
  command.add_positional("IMAGE", "An OME-Zarr image, a plate, a well or a series", values->image);
  command.add(
      "Levels",
      {
          {"--levels", "N",
           "Level 0 counts (default: as the image has; with --factors, or if it has one, down to a "
           "side of 256)",
           count_in(options.levels, 1)},
          {"--factors", "Z,Y,X", "Or auto (default: keep the shapes that the image has)",
           [&](Text text) {
             options.factors.emplace();
             if (text != "auto") options.fractional_factors = parse_reals(text);
           }},
          {"--shapes", "Z,Y,X/...", shapes_help,
           [&](Text text) { options.shapes = parse_shapes(text); }},
          {"--region", "z=A:B,...", "Rebuild only what depends on these voxels, after an edit",
           [&](Text text) { options.region = parse_crop(text); }},
          {"--method", "M", method_help, store_in(options.method)},
          {"--from-level", "K", "Leave this level and the finer ones as they are (default 0)",
           count_in(options.from_level, 0)},
          // Every long command takes it, and rebuilding is what this one is for.
          {"--overwrite", "", "Has no effect", [](Text /*empty*/) {}},
      });
  values->running.add_to(command, options.dry_run);
  command.run = [values] {
    values->running.run(values->image, values->options.dry_run, [&](const RunOptions& run) {
      return build_pyramid(values->image, values->options, run);
    });
  };
  return command;
}

}  // namespace voxmill::cli

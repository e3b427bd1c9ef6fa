#include "shared_flags.h"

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
  command.add(parameters_of(options));
  values->running.add_to(command, options.dry_run);
  command.run = [values] {
    values->running.run(values->image, values->options.dry_run, [&](const RunOptions& run) {
      return build_pyramid(values->image, values->options, run);
    });
  };
  return command;
}

}  // namespace voxmill::cli

#include "shared_flags.h"
#include "tasks/preview/parameters.h"

namespace voxmill::cli {

Command preview_command() {
  struct Values {
    std::string in;
    std::string out;
    PreviewOptions options;
    RunFlags running;
  };
  const auto values = std::make_shared<Values>();
  Command command{"preview", "Draw three orthogonal views of a volume as a PNG",
                  "voxmill preview embryo.ome.zarr embryo.png --max --tracks embryo.geff"};
  command.add_positional("IN", input_help, values->in);
  command.add_positional("OUT", "Name of the picture, which ends in .png", values->out);
  command.add(parameters_of(values->options));
  values->running.add_to(command);
  command.run = [values] {
    values->running.watch(
        [&](const RunOptions& run) { preview(values->in, values->out, values->options, run); });
    values->running.conclude("wrote " + values->out + ".");
  };
  return command;
}

}  // namespace voxmill::cli

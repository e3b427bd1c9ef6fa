#include "console.h"
#include "shared_flags.h"

namespace voxmill::cli {

Command convert_command() {
  struct Values {
    std::string in;
    std::string out;
    OpenOptions input;
    StepFlags steps;
    WriteOptions layout;
    RunFlags running;
  };
  const auto values = std::make_shared<Values>();
  Command command{
      "convert", "Write a volume as an OME-Zarr pyramid, OME-TIFF or MRC, in one pass",
      "voxmill convert stack.tif out.ome.zarr --voxel-size 2,0.5,0.5 --unit um --memory 1G"};
  command.add_positional("IN", input_help, values->in);
  command.add_positional("OUT", "Its ending says what to write: .zarr, .tif or .mrc", values->out);
  add_input_flags(command, values->input);
  values->steps.add_to(command);
  add_layout_flags(command, values->layout);
  values->running.add_to(command, values->layout.dry_run);
  command.run = [values] {
    const Volume volume = open(values->in, values->input);
    warn(volume.notes());
    values->running.run(values->out, values->layout.dry_run, [&](const RunOptions& run) {
      return convert(volume, values->steps, values->out, values->layout, run);
    });
  };
  return command;
}

}  // namespace voxmill::cli

#include "output/convert.h"
#include "shared_flags.h"

namespace voxmill::cli {

Command convert_command() {
  struct Values {
    std::string in;
    std::string out;
    Conversion request;
    StepFlags steps;
    RunFlags running;
  };
  const auto values = std::make_shared<Values>();
  Conversion& request = values->request;
  Command command{
      "convert", "Write a volume or a plate as an OME-Zarr pyramid, OME-TIFF or MRC, in one pass",
      "voxmill convert stack.tif out.ome.zarr --voxel-size 2,0.5,0.5 --unit um --memory 1G"};
  command.add_positional("IN", input_help, values->in);
  command.add_positional("OUT",
                         "The output, whose ending chooses the format: .zarr, .ozx, .zip, .tif or "
                         ".mrc. IMAGE/labels/NAME adds labels, and PLATE/B/3 a well",
                         values->out);
  command.add(parameters_of(request.opening));
  add_step_flags(command, values->steps);
  command.add(parameters_of(request.layout));
  command.add("Running",
              {{"--into", "",
                "Write into OUT, which is an existing Zarr array. With --method, zoom to its shape",
                set(request.into)}});
  values->running.add_to(command, request.layout.dry_run);
  command.run = [values, &request] {
    request.input = values->in;
    request.output = values->out;
    request.steps = values->steps.steps();
    values->running.run(values->out, request.layout.dry_run,
                        [&](const RunOptions& run) { return run_conversion(request, run); });
  };
  return command;
}

}  // namespace voxmill::cli

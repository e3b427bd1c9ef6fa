#include "console.h"
#include "shared_flags.h"

namespace voxmill::cli {

Command info_command() {
  struct Values {
    std::string path;
    OpenOptions input;
    bool json = false;
  };
  const auto values = std::make_shared<Values>();
  Command command{"info", "Print the format, shape, voxel size and levels of a volume",
                  "voxmill info stack.tif"};
  command.add_positional("PATH", input_help, values->path);
  command.add("Output", {{"--json", "", "Print JSON, for programs", set(values->json)}});
  command.add(parameters_of(values->input));
  command.run = [values] { print(describe(values->path, values->input), values->json); };
  return command;
}

}  // namespace voxmill::cli

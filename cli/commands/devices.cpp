#include "command.h"
#include "console.h"
#include "voxmill/voxmill.h"

namespace voxmill::cli {

Command devices_command() {
  const auto json = std::make_shared<bool>(false);
  Command command{"devices", "List what --device can name, and why a back end is unavailable",
                  "voxmill devices"};
  command.add("Output", {{"--json", "", "Print JSON, for programs", set(*json)}});
  command.run = [json] { print(describe_devices(), *json); };
  return command;
}

}  // namespace voxmill::cli

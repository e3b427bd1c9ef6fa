#include "shared_flags.h"

namespace voxmill::cli {

void add_step_flags(Command& command, StepFlags& steps) {
  std::size_t at = command.arguments.size();
  command.add(steps.parameters());
  for (const Parameter& parameter : steps.parameters()) {
    command.arguments[at++].take = [&steps, &parameter](Text text) {
      if (!steps.take(parameter.name, parameter.parse(text)))
        fail(ErrorKind::invalid_argument, "'{}' is not {}.", text, parameter.expected());
    };
  }
}

}  // namespace voxmill::cli

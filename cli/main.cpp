// The command holds no Python, so that it starts at once. When it meets a file that only a reader
// in Python takes, it unwinds and becomes the script voxmill-python, with the same words. That runs
// the same commands from the Python module. Inputs are opened before anything is written.

#include <unistd.h>

#include <cerrno>

#include "console.h"
#include "formats/outside/readers.h"
#include "interrupt.h"
#include "program.h"

namespace voxmill::cli {
namespace {

const char* called_as = "";

/// It is no Error, so that no part of the engine takes it for a fault of one input.
struct HandOver {
  Path script;
};

/// The script lies beside the command, or beside the wheel's launcher that has started it.
OutsideFile hand_over(const Path& /*file*/, std::string_view /*format*/) {
  for (const Path program : {"/proc/self/exe", called_as}) {
    std::error_code missing;
    const Path script =
        std::filesystem::canonical(program, missing).parent_path() / "voxmill-python";
    if (program.has_parent_path() && !missing && is_file(script))
      throw HandOver{script};  // NOLINT(*-exception-baseclass)
  }
  return {.lacks_readers = true};
}

}  // namespace
}  // namespace voxmill::cli

int main(int argc, char** argv) {
  namespace cli = voxmill::cli;
  if (argc > 0) cli::called_as = argv[0];
  voxmill::set_outside_readers(cli::hand_over);
  std::error_code gone;
  const voxmill::Path folder = std::filesystem::current_path(gone);
  try {
    return cli::run_program(argc, argv);
  } catch (const cli::HandOver& next) {
    if (!cli::hold_interrupts()) return cli::interrupted_status;
    std::filesystem::current_path(folder, gone);  // finish moves to the folder of the parts.
    ::execv(next.script.c_str(), argv);
    cli::say(fmt::format("{}: cannot run it: {}. Install voxmill again.", next.script.native(),
                         std::generic_category().message(errno)));
  }
  return 1;
}

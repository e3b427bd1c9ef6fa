#include <new>

#include "command.h"
#include "console.h"
#include "interrupt.h"
#include "voxmill/error.h"

int main(int argc, char** argv) {
  using voxmill::ErrorKind;
  namespace cli = voxmill::cli;
  cli::handle_interrupts();
  try {
    std::vector commands{cli::info_command(),      cli::convert_command(), cli::pyramid_command(),
                         cli::validate_command(),  cli::preview_command(), cli::stats_command(),
                         cli::flatfield_command(), cli::match_command(),   cli::pick_command()};
    for (cli::Command& command : cli::tracks_commands()) commands.push_back(std::move(command));
    commands.push_back(cli::devices_command());
    if (const cli::Command* const command = cli::parse_command_line(commands, argc, argv))
      command->run();
    return 0;
  } catch (const voxmill::Error& error) {
    cli::say(error.what());
    if (error.kind() == ErrorKind::interrupted) return cli::interrupted_status;
    return error.kind() == ErrorKind::invalid_argument ? 2 : 1;
  } catch (const std::bad_alloc&) {
    cli::say("the system has no more memory. Set a lower --memory.");
  } catch (const std::exception& error) {
    cli::say(error.what());
  }
  return 1;
}

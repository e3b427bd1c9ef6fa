#include <new>

#include "command.h"
#include "console.h"
#include "interrupt.h"
#include "voxmill/error.h"

int main(int argc, char** argv) {
  using voxmill::ErrorKind;
  namespace cli = voxmill::cli;
  voxmill::set_wording(cli::word_as_flag);
  cli::handle_interrupts();
  try {
    cli::run_command(argc, argv);
    return 0;
  } catch (const voxmill::Error& error) {
    cli::say(error);
    if (error.kind() == ErrorKind::interrupted) return cli::interrupted_status;
    return error.kind() == ErrorKind::invalid_argument ? 2 : 1;
  } catch (const std::bad_alloc&) {
    cli::say("the system has no more memory. Set a lower --memory.");
  } catch (const std::exception& error) {
    cli::say(error.what());
  }
  return 1;
}

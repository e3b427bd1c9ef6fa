#include "program.h"

#include <new>

#include "command.h"
#include "console.h"
#include "interrupt.h"
#include "voxmill/error.h"

namespace voxmill::cli {

int run_program(int argc, const char* const* argv) {
  set_wording(word_as_flag);
  handle_interrupts();
  try {
    run_command(argc, argv);
    return 0;
  } catch (const Error& error) {
    say(error);
    if (error.kind() == ErrorKind::interrupted) return interrupted_status;
    return error.kind() == ErrorKind::invalid_argument ? 2 : 1;
  } catch (const std::bad_alloc&) {
    say("the system has no more memory. Set a lower --memory.");
  } catch (const std::exception& error) {
    say(error.what());
  }
  return 1;
}

}  // namespace voxmill::cli

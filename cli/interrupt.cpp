#include "interrupt.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>

#include "voxmill/error.h"

namespace voxmill::cli {
namespace {

constexpr std::array stopping_signals{SIGINT, SIGTERM, SIGHUP};

std::atomic<bool> deferred = false;
std::atomic<bool> requested = false;

void on_signal(int number) {
  // Schedulers and wrappers often send a signal twice, so only a second Ctrl-C ends the program.
  if (!deferred || (requested.exchange(true) && number == SIGINT)) ::_exit(interrupted_status);
}

void mask_signals(int how) {
  sigset_t signals;
  ::sigemptyset(&signals);
  for (const int number : stopping_signals) ::sigaddset(&signals, number);
  ::pthread_sigmask(how, &signals, nullptr);
}

}  // namespace

void handle_interrupts() {
  for (const int number : stopping_signals) {
    struct sigaction action{};
    ::sigaction(number, nullptr, &action);
    if (number == SIGHUP && action.sa_handler == SIG_IGN) continue;  // under nohup
    action.sa_handler = &on_signal;
    action.sa_flags = SA_RESTART;
    ::sigaction(number, &action, nullptr);
  }
  // Past a limit on file size, a write should fail with an error and not kill us.
  std::signal(SIGXFSZ, SIG_IGN);
  mask_signals(SIG_UNBLOCK);
}

bool hold_interrupts() {
  mask_signals(SIG_BLOCK);
  return !requested;
}

void defer_interrupts() {
  deferred = true;
}

void check_interrupt() {
  // Some of a command's outputs may be in place by now, and this cannot tell.
  if (requested)
    throw Error(ErrorKind::interrupted, "interrupted. Run the command again to complete its work.");
}

}  // namespace voxmill::cli

#pragma once

namespace voxmill::cli {

inline constexpr int interrupted_status = 130;

/// From now on Ctrl-C, SIGTERM and SIGHUP end the program at once, with status 130.
void handle_interrupts();

/// Makes those signals wait for handle_interrupts, also in a program that takes this one's place.
/// Returns false if one has come already.
bool hold_interrupts();

/// From now on the first of those signals only makes check_interrupt throw, so that work can clean
/// up.
void defer_interrupts();

void check_interrupt();

}  // namespace voxmill::cli

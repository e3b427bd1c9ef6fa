#pragma once

namespace voxmill::cli {

/// Takes over the process's signals, runs a command line, prints its error if it has one, and
/// returns the exit status. Both the command and the Python module have it.
int run_program(int argc, const char* const* argv);

}  // namespace voxmill::cli

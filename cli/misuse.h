#pragma once

#include "command.h"

// These explain a command line that does not parse. `words` are those after the program's name.

namespace voxmill::cli {

/// Names the first flag that `command` lacks, and what may have been meant. If all flags are known,
/// it looks for a pattern that the shell has expanded. The text is empty if it finds neither.
std::string explain_stray_words(const Command& command, const std::vector<std::string>& words);

std::string explain_unknown_command(const std::vector<Command>& commands,
                                    const std::vector<std::string>& words);

}  // namespace voxmill::cli

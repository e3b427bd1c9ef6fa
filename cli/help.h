#pragma once

#include "command.h"

// The parser's own help differs from one of its versions to the next, and breaks examples in two.

namespace voxmill::cli {

std::string help_of(const Command& command);

/// Lists the commands of a family such as "tracks", or all commands if `family` is empty.
std::string overview(const std::vector<Command>& commands, const std::string& family);

}  // namespace voxmill::cli

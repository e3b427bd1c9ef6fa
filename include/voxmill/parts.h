#pragma once

#include "voxmill/volume.h"

// For those who spread one call over many processes. Calls that write take a Part in their
// RunOptions.

namespace voxmill {

/// The count and the recipe of the parts that have begun an output; nothing if none has. Its index
/// is the one that completes it.
VOXMILL_API std::optional<Part> find_parts(const std::filesystem::path& output);

/// Completes an output after all its parts, by running the recipe that they left with it. Threads,
/// memory and device that `run` leaves at their defaults are the parts'. If the parts had relative
/// paths, the process must have their working directory.
VOXMILL_API Report finish(const std::filesystem::path& output, const RunOptions& run = {});

/// Gets a question, has `answer_part` called with it for each of any number of parts, and passes
/// every answer to `take`.
using Spread = std::function<void(const std::string& question,
                                  const std::function<void(std::string_view)>& take)>;

/// Volume::statistics, with all reading left to the parts.
VOXMILL_API Statistics spread_statistics(const Volume& volume, const StatisticsOptions& options,
                                         const Spread& spread, const RunOptions& run = {});

/// For the part that `run` names, on the same volume and with the same version of voxmill.
VOXMILL_API std::string answer_part(const Volume& volume, std::string_view question,
                                    const RunOptions& run);

}  // namespace voxmill

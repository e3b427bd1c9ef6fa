#pragma once

#include "voxmill/volume.h"

// These functions spread one call over many processes. A call that writes takes its Part in its
// RunOptions.

namespace voxmill {

/// Finds the count and the recipe of the parts that have begun an output, if any has. The result
/// has the index that completes the output.
VOXMILL_API std::optional<Part> find_parts(const std::filesystem::path& output);

/// Completes an output after all its parts, by running the recipe that they left with it. Threads,
/// memory and device that `run` leaves at their defaults are the parts'. If the parts had relative
/// paths, the process must have their working directory.
VOXMILL_API Report finish(const std::filesystem::path& output, const RunOptions& run = {});

/// The caller's way to reach its workers. It must have `answer_part` called with the question for
/// each of any number of parts, and pass every answer to `take`.
using Spread = std::function<void(const std::string& question,
                                  const std::function<void(std::string_view)>& take)>;

/// Does what Volume::statistics does, but leaves all reading to the parts.
VOXMILL_API Statistics spread_statistics(const Volume& volume, const StatisticsOptions& options,
                                         const Spread& spread, const RunOptions& run = {});

/// Answers for the part that `run` names. It needs the same volume and the same version of voxmill
/// as the call that asked.
VOXMILL_API std::string answer_part(const Volume& volume, std::string_view question,
                                    const RunOptions& run);

}  // namespace voxmill

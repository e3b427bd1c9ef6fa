#pragma once

#include "match/result.h"

namespace voxmill {

struct MatchMaps {
  Input scores;
  Input indices;
};

std::vector<Pick> pick_peaks(const MatchMaps& maps, const MatchRecord& record,
                             const std::vector<Rotation>& rotations, const PickOptions& options,
                             Context& context);

/// The content of a file of picks. `path` is for the default format.
std::string format_picks(const Path& path, const std::vector<Pick>& picks,
                         const MatchRecord& record, const ExportOptions& options,
                         const Context& context);

}  // namespace voxmill

#pragma once

#include "tasks/match/result.h"

namespace voxmill::matching {

struct MatchMaps {
  VolumeReader scores;
  VolumeReader indices;
  std::optional<VolumeReader> compared;  ///< It is set if the record has gaps; see gaps.h.
};

void check_picking(const PickOptions& options);

/// Returns the score that Gaussian noise exceeds `false_alarms` times over all voxels and
/// rotations.
double cut_off(const SearchTotals& totals, double false_alarms);

std::vector<Pick> pick_peaks(const MatchMaps& maps, const MatchRecord& record,
                             const std::vector<Rotation>& rotations, const PickOptions& options,
                             Context& context);

/// The picks of one tomogram, with what their formats need to know of it.
struct PickList {
  std::string name;
  PickFrame frame;
  std::vector<Pick> picks;  ///< In the grid of the searched volume.
};

/// Returns the content of a file of picks. The ending of `path` chooses the default format.
std::string format_picks(const Path& path, std::vector<PickList> lists,
                         const ExportOptions& options, const Context& context);

}  // namespace voxmill::matching

#pragma once

#include "tasks/match/picks/pick_file.h"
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
  /// The file that these picks, in this order, were refined from. Its other columns are kept.
  const PickFile* source = nullptr;
};

/// This comment begins a STAR file whose picks follow other blocks, which may be long. So the start
/// of the file shows that it holds picks.
inline constexpr std::string_view kept_blocks_mark = "# particles refined by voxmill";

/// Returns the content of a file of picks. The ending of `path` chooses the default format.
std::string format_picks(const Path& path, std::vector<PickList> lists,
                         const ExportOptions& options, const Context& context);

}  // namespace voxmill::matching

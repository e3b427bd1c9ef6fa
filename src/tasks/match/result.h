#pragma once

#include "base/file.h"
#include "tasks/match/picks/pick_frame.h"
#include "tasks/match/search/search.h"
#include "voxmill/match.h"

namespace voxmill::matching {

/// What picking needs to know of a search, beside its maps and rotations: the content of
/// match.json.
struct MatchRecord {
  std::string name;
  Shape shape = ones;
  std::optional<double> voxel_size;  ///< In angstroms.
  double mask_radius = 1;            ///< In voxels.
  SearchTotals totals;
  std::string maps = "mrc";
  Json provenance;  ///< For people.
  Json inputs;      ///< How to open the tomogram and the template again; null if they are no files.
  std::string fingerprint;  ///< Of all that the folder's content depends on.
  /// Set if the searched volume is not the stored level 0.
  std::optional<PickFrame> frame;
  /// Of a search by mcc: what `mean_gap_variance` gave, or 0 if it left out no voxel.
  std::optional<double> gap_variance;

  PickFrame pick_frame() const { return frame.value_or(PickFrame::plain(shape, voxel_size)); }
  /// Whether there is a map of the voxels that were compared.
  bool has_gaps() const { return gap_variance.value_or(0) > 0; }
  /// The user's unit of length per voxel.
  double length_per_voxel() const { return voxel_size.value_or(1); }
  std::string map_file(std::string_view stem) const {
    return std::string(stem) + (maps == "zarr" ? ".ome.zarr" : ".mrc");
  }
};

inline constexpr std::string_view record_file = "match.json";
inline constexpr std::string_view rotations_file = "rotations.npy";
inline constexpr std::string_view picks_file = "picks.star";
inline constexpr std::string_view report_file = "report.html";
inline constexpr std::string_view average_file = "average.mrc";
inline constexpr std::string_view compared_stem = "compared";
inline constexpr std::string_view compared_file = "compared.mrc";
inline constexpr std::array<std::string_view, 2> map_stems{"scores", "rotation_index"};

void write_record(const Path& folder, const MatchRecord& record);
MatchRecord read_record(const Path& folder);

/// Throws unless `folder` is absent, empty, or with `overwrite` holds only what a search writes.
void check_match_folder(const Path& folder, bool overwrite, const std::vector<Path>& inputs);

}  // namespace voxmill::matching

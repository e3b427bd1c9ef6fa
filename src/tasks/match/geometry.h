#pragma once

#include "tasks/match/state.h"

// Where a searched volume lies in its file, and whether its voxel size can be believed.

namespace voxmill::matching {

struct ImageLevel {
  Path image;
  int level = 0;
};

/// Set if the volume was opened by the path of a level's array, such as image.ome.zarr/1.
std::optional<ImageLevel> level_by_path(const Volume& volume);

/// The geometry of the volume's stored level 0, before any step.
Info stored_info(const Volume& volume);

PickFrame frame_of(const Volume& volume);

/// Whether its voxel size rests on a file that says 1 angstrom, as MRC files do whose writer was
/// told no size.
bool has_placeholder_size(const Volume& volume);

/// Throws if the tomogram has such a size. `needer` completes "..., and {} the true size".
void require_true_size(const Volume& tomogram, std::string_view needer);

/// The template of a search, with the voxel size that it is taken to have. Throws if a size of 1
/// angstrom, its own or the tomogram's, would make nonsense of it.
VolumeReader template_reader(const Volume& tomogram, const Volume& particle,
                             const Context& context);

}  // namespace voxmill::matching

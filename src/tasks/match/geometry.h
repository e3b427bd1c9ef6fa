#pragma once

#include "tasks/match/state.h"

// Where a searched volume lies in its file, and whether its voxel size can be believed.

namespace voxmill::matching {

struct ImageLevel {
  Path image;
  int level = 0;
};

/// Returns the image and the level if the volume was opened by the path of a level's array, such as
/// image.ome.zarr/1.
std::optional<ImageLevel> level_by_path(const Volume& volume);

/// The geometry of the volume's stored level 0, before any step.
Info stored_info(const Volume& volume);

PickFrame frame_of(const Volume& volume);

/// Whether the volume's voxel size comes from a file that says 1 angstrom. Many programs write that
/// into an MRC file when they were given no size.
bool has_placeholder_size(const Volume& volume);

/// Throws if the tomogram has such a size. `user` is what needs it, as in "the filters need".
void require_true_size(const Volume& tomogram, std::string_view user);

/// Returns the template with the voxel size that it is taken to have. Throws if a placeholder size
/// of 1 angstrom, its own or the tomogram's, would resample it to an absurd size.
VolumeReader template_reader(const Volume& tomogram, const Volume& particle,
                             const Context& context);

}  // namespace voxmill::matching

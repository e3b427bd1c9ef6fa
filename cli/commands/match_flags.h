#pragma once

#include "shared_flags.h"
#include "tasks/match/request.h"

// What the commands of template matching share.

namespace voxmill::cli {

/// Takes a voxel size without a unit to be in angstroms.
OpenOptions in_angstroms(OpenOptions options);

/// Opens a tomogram and prints the doubts about it. A voxel size without a unit is in angstroms.
Volume open_tomogram(const std::string& path, const OpenOptions& options);

/// Adds --whole-voxels, the one switch that turns its parameter off.
void add_whole_voxels_flag(Command& command, PickOptions& picking);

}  // namespace voxmill::cli

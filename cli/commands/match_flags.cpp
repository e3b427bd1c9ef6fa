#include "commands/match_flags.h"

#include "console.h"

namespace voxmill::cli {

OpenOptions in_angstroms(OpenOptions options) {
  if (!options.voxel_size.empty() && options.unit.empty()) options.unit = "angstrom";
  return options;
}

Volume open_tomogram(const std::string& path, const OpenOptions& options) {
  Volume tomogram = open(path, in_angstroms(options));
  warn(tomogram.notes());
  return tomogram;
}

void add_whole_voxels_flag(Command& command, PickOptions& picking) {
  command.add("Picking", {{"--whole-voxels", "", "Do not refine positions to a fraction of a voxel",
                           [&](Text /*empty*/) { picking.subvoxel = false; }}});
}

}  // namespace voxmill::cli

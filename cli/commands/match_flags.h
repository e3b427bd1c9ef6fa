#pragma once

#include "shared_flags.h"

// The groups of flags that the commands of template matching share.

namespace voxmill::cli {

/// The template, its mask and the filters.
class SceneFlags {
 public:
  void add_to(Command& command);

  Volume open_tomogram(const std::string& path) const;
  Volume open_particle(const Volume& tomogram) const;
  /// With the tomogram's name in place of {name} in the paths. `name` is the value of --name.
  MatchOptions options_for(const Volume& tomogram, const std::string& name) const;
  bool has_mask() const { return !mask_.empty(); }

  std::string particle;
  std::string target_mask;
  MatchOptions options;

 private:
  OpenOptions input_;
  std::string mask_;
};

void add_picking_flags(Command& command, PickOptions& picking);
void add_export_flags(Command& command, ExportOptions& writing);

}  // namespace voxmill::cli

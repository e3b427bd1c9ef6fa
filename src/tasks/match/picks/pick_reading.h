#pragma once

#include "base/file.h"
#include "volume/info.h"
#include "voxmill/match.h"

namespace voxmill::matching {

/// The tomogram that picks are read for.
struct PickSpace {
  Info tomogram;
  std::string name;  ///< For a file that has several.
  /// What a STAR file's rlnCoordinateX counts. Default: what the file says, or else voxels.
  std::optional<double> tilt_pixel_size;
  /// Whether picks of another name are refused, though they are the only ones.
  bool is_named = false;
  std::vector<std::string> other_names;  ///< Tried in turn if no picks have `name`.
  /// What the user called it, if anything, to choose among the tomograms that a Dynamo table
  /// numbers. Without one, all picks of such a table are taken.
  std::optional<std::string> number;
  bool trusts_stated_size =
      false;  ///< Whether the file's pixel size comes before `tilt_pixel_size`.
};

/// From a STAR, Dynamo or TSV file.
std::vector<Pick> read_pick_file(const Path& path, const PickSpace& space, bool with_angles);

}  // namespace voxmill::matching

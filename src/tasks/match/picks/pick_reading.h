#pragma once

#include "base/file.h"
#include "tasks/match/picks/pick_file.h"
#include "volume/info.h"

namespace voxmill::matching {

/// The tomogram that picks are read for.
struct PickSpace {
  Info tomogram;
  std::string name;  ///< It chooses among the tomograms of a file that has several.
  /// The size of the pixels that rlnCoordinateX counts. Default: as the file says, or else voxels.
  std::optional<double> tilt_pixel_size;
  /// Whether picks under another name are refused even if the file has no others.
  bool is_named = false;
  std::vector<std::string> other_names;  ///< These are tried in turn if no picks have `name`.
  /// The name that the user gave, which is the tomogram's number in a Dynamo table. If this is not
  /// set, all picks of such a table are taken.
  std::optional<std::string> number;
  /// Whether a pixel size that the file states overrules `tilt_pixel_size`.
  bool trusts_stated_size = false;
};

/// Reads a STAR, Dynamo, TSV, copick or ndjson file. Angles that it lacks are `no_angle`.
PickFile read_pick_file(const Path& path, const PickSpace& space, bool with_angles);

}  // namespace voxmill::matching

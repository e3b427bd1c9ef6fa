#pragma once

#include "base/file.h"
#include "volume/info.h"
#include "voxmill/match.h"

namespace voxmill {

/// The tomogram that picks are read for.
struct PickSpace {
  Info tomogram;
  std::string name;                       ///< For a file that has several.
  std::optional<double> tilt_pixel_size;  ///< What RELION 4's coordinates count, if not voxels.
  /// Whether picks of another name are refused, though they are the only ones.
  bool is_named = false;
  std::string short_name;  ///< Tried if no picks have `name`.
  /// What the user called it, if anything, to choose among the tomograms that a Dynamo table
  /// numbers. Without one, all picks of such a table are taken.
  std::optional<std::string> number;
};

/// The place of the first dot, from `from` on, that no digit follows: "tomo.2" has no ending.
std::size_t first_ending(std::string_view name, std::size_t from = 0);

/// From a STAR, Dynamo or TSV file.
std::vector<Pick> read_pick_file(const Path& path, const PickSpace& space, bool with_angles);

}  // namespace voxmill

#pragma once

#include <map>

#include "volume/state.h"

// Regions of interest, as Fractal and ngio keep them in an image's tables: a start and a length for
// each axis. They count from the outer edge of the first voxel, whatever the image's translation.

namespace voxmill {

/// The columns of a table that hold positions, by their names.
using RegionColumns = std::map<std::string, std::vector<double>>;

/// Whether a column of this name holds the starts or the lengths of regions.
bool is_region_column(std::string_view name);

/// What a volume's options and steps have done to the positions in the OME-Zarr image that it came
/// from.
class RegionMove {
 public:
  explicit RegionMove(const Volume::State& volume);

  bool changes_positions() const;

  /// Moves the regions and cuts them to the volume. Returns the rows that still lie in it; the
  /// values of the others mean nothing. Throws if the regions cannot be moved.
  std::vector<Index> apply(RegionColumns& columns) const;

 private:
  /// A position is multiplied by `ratio` and mirrored if `mirror` is set. Then `start` is
  /// subtracted.
  struct AxisMove {
    double ratio = 1;
    std::optional<double> mirror;  ///< The length of a reversed axis.
    double start = 0;
    std::optional<double> length;  ///< The new length, if the axis is cropped.
    double slack = 0;              ///< A smaller overlap is only a rounding error.

    bool is_still() const { return ratio == 1 && !mirror && !length; }
    /// Moves one range, and returns false if nothing is left of it.
    bool apply(double& begin, double& size) const;
  };

  std::array<AxisMove, rank> axes_;
  bool renames_axes_ = false;
};

}  // namespace voxmill

#pragma once

#include "volume/info.h"
#include "voxmill/match.h"

namespace voxmill::matching {

/// Files of picks count in the grid of the stored tomogram. This describes that grid, and where the
/// searched volume lies in it, which may be a coarser level, a crop or a resampled copy. The arrays
/// are in the order z, y, x.
struct PickFrame {
  Shape shape = ones;
  std::optional<std::array<double, 3>> voxel_size;  ///< In angstroms.
  /// Voxel i of the searched volume lies at first + i * step.
  std::array<double, 3> first{};
  std::array<double, 3> step{1, 1, 1};

  /// The frame of a volume that is searched as it is stored.
  static PickFrame plain(const Shape& shape, std::optional<double> voxel_size);
  static PickFrame between(const Info& stored, const Info& searched);

  Json to_json() const;
  static PickFrame from_json(const Json& json);

  /// The shape and the voxel size of the stored tomogram.
  Info stored() const;
  std::vector<Pick> to_stored(std::vector<Pick> picks) const;
  std::vector<Pick> to_searched(std::vector<Pick> picks) const;

  bool operator==(const PickFrame&) const = default;
};

}  // namespace voxmill::matching

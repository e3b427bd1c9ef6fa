#pragma once

#include "tasks/match/volume_reader.h"

namespace voxmill::matching {

/// What the local statistics of a tile are like.
struct Contrast {
  double centre = 0;    ///< A typical value,
  double spread = 1;    ///< and a typical difference between voxels that one template covers.
  double greatest = 0;  ///< Of the distances from the centre.
  /// Of the squares, after centring and scaling: their mean, and their root mean square.
  double mean_square = 0;
  double square_rms = 0;
  double quiet =
      1;  ///< The spread of the quietest parts that are not constant, over the typical one.
};

/// The part of the tomogram under one tile, mirrored beyond the edges, with its target mask.
class TileImage {
 public:
  /// `fill` stands in for values that are not finite. With `hides`, so it does where the mask is 0.
  TileImage(const VolumeReader& tomogram, const std::optional<VolumeReader>& mask,
            const TileLayout& layout, double fill, bool hides);
  static Index voxel_bytes(const VolumeReader& tomogram, bool has_mask);

  /// Returns false, perhaps without reading the tomogram, if the mask leaves nothing to do.
  bool read(const Box& outputs, Context& context);

  /// Plane z of the transform: (value - centre) * scale, and 0 beyond what the outputs need.
  void plane(Index z, double centre, double scale, std::span<double> out) const;
  /// Likewise a part of one row, from `x` on, which the outputs must need.
  void row(Index z, Index y, Index x, double centre, double scale, std::span<double> out) const;
  /// Plane z of the outputs: 0 where the mask says not to search.
  void searched(Index z, std::span<std::uint8_t> out) const;

  Contrast contrast(int threads) const;

 private:
  /// Of the input, whose first voxel is that of the transform.
  double value(Index z, Index y, Index x) const {
    return stored(places_[axis_z][z] + places_[axis_y][y] + places_[axis_x][x]);
  }
  double stored(Index place) const;
  Index extent(int axis) const { return std::ssize(places_[axis]); }

  const VolumeReader& tomogram_;
  const std::optional<VolumeReader>& mask_;
  TileLayout layout_;
  double fill_;
  bool hides_;
  DType dtype_;
  Buffer values_;
  Buffer kept_;
  Box outputs_;
  View kept_view_;
  std::array<std::vector<Index>, rank>
      places_;  ///< Along each axis, what to add for a place in those.
};

}  // namespace voxmill::matching

#pragma once

#include "tasks/match/kernels/correlator.h"
#include "tasks/match/volume_reader.h"

namespace voxmill::matching {

/// What the local statistics of a tile are like.
struct Contrast {
  double centre = 0;    ///< A typical value.
  double spread = 1;    ///< A typical difference between voxels that one template covers.
  double greatest = 0;  ///< The greatest distance from the centre.
  /// The mean and the root mean square of the squared voxels, after centring and scaling.
  double mean_square = 0;
  double square_rms = 0;
  /// The spread of the quietest parts that are not constant, relative to the typical spread.
  double quiet = 1;
};

/// The part of the tomogram under one tile, mirrored beyond the edges, with its target mask.
class TileImage {
 public:
  /// `fill` stands in for values that are not finite, and with `hides` also for those where the
  /// mask is 0.
  TileImage(const VolumeReader& tomogram, const std::optional<VolumeReader>& mask,
            const TileLayout& layout, double fill, bool hides);
  static Index voxel_bytes(const VolumeReader& tomogram, bool has_mask);

  /// Returns false, perhaps without reading the tomogram, if the mask leaves nothing to do.
  bool read(const Box& outputs, Context& context);

  /// Writes plane z of the transform's input: (value - centre) * scale, and 0 beyond what the
  /// outputs need.
  void plane(Index z, double centre, double scale, std::span<double> out) const;
  /// Writes a part of one row of that plane, from `x` on. The outputs must need all of it.
  void row(Index z, Index y, Index x, double centre, double scale, std::span<double> out) const;
  /// Writes for plane z of the outputs 1 where to search, and 0 where the mask says not to.
  void searched(Index z, std::span<std::uint8_t> out) const;

  Contrast contrast(int threads) const;

 private:
  /// The value at a position that counts from the first voxel of the transform's input.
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
  /// For each axis and each position along it, the term of a voxel's offset in the two buffers.
  std::array<std::vector<Index>, rank> places_;
};

}  // namespace voxmill::matching

#pragma once

#include "tasks/match/kernels/poser.h"
#include "tasks/match/search/tile_image.h"
#include "tasks/match/template/particle.h"

namespace voxmill::matching {

/// A tile as a correlator holds it.
struct LoadedTile {
  Box box;  ///< The voxels that get scores.
  /// The correlator has (value - centre) * scale of each voxel.
  double centre = 0;
  double scale = 1;
  double magnitude = 0;  ///< See Correlator::begin.
};

/// Compares the scores of an accelerator with direct sums on the CPU, at the best peaks of a tile
/// and at random voxels. Its checks throw an Error that names `device` if they differ.
class SpotCheck {
 public:
  SpotCheck(const Particle& particle, const std::vector<Rotation>& rotations,
            const TileLayout& layout, const TileImage& image, std::string device);

  /// The correlator has scored the rotations with these rising indices. At each spot, its score
  /// must be that of the rotation that it names, and none of at most `rivals` others may beat it.
  /// Returns the sums over its best scores.
  Trials check(const Correlator& correlator, const LoadedTile& tile, std::span<const Index> scored,
               Index rivals) const;

  /// After a single rotation, the sums that a scorer `claims` must be those that `check` returned.
  void check_sums(const Trials& claims, const Trials& found) const;

 private:
  struct Spot;
  struct Survey;
  struct Exact;

  Survey survey(const Correlator& correlator, const LoadedTile& tile,
                std::span<const Index> scored) const;
  Exact score_at(const Spot& spot, const Kernels& kernels, const LoadedTile& tile) const;
  [[noreturn]] void refuse(std::string_view finding) const;

  const Particle& particle_;
  const std::vector<Rotation>& rotations_;
  TileLayout layout_;
  const TileImage& image_;
  std::string device_;
  Poser poser_;
};

}  // namespace voxmill::matching

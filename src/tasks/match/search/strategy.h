#pragma once

#include "tasks/match/search/search_jobs.h"
#include "tasks/match/setup.h"

namespace voxmill::matching {

/// A way to fill the maps of a setup. Making one plans it, and writes nothing.
class Strategy {
 public:
  Strategy() = default;
  Strategy(const Strategy&) = delete;
  Strategy& operator=(const Strategy&) = delete;
  virtual ~Strategy() = default;

  virtual std::string describe() const = 0;
  virtual Index peak_bytes() const = 0;
  /// For people, from timing a few rotations.
  virtual std::string estimate() = 0;

  /// Begins the sinks, and finishes them. `fill` stands in for stored voxels that are not finite.
  /// A part does its jobs alone, and returns nothing.
  virtual std::optional<SearchTotals> run(double fill, const MapSinks& maps,
                                          const Checkpoint& checkpoint) = 0;
};

/// Every rotation at every voxel. With `background`, less the scores of a scrambled template.
std::unique_ptr<Strategy> make_exhaustive(const SearchSetup& setup, std::vector<Rotation> rotations,
                                          bool background, Context& context);

struct Coarsening {
  /// The tomogram with voxels `factor` times as large; see coarse_factor.
  VolumeReader tomogram;
  std::string origin;  ///< Of that, for people.
  Index factor = 2;
  double step = 0;  ///< Of the full set of rotations, in degrees.
  RotationOptions set;
  std::optional<Index> candidates;
  PickOptions picking;  ///< For which there are to be enough.
};

/// Throws if the template is too small to be binned.
Index coarse_factor(const MaskedPatch& particle);

/// For a tomogram that has no pyramid.
VolumeReader bin_tomogram(const VolumeReader& tomogram, Index factor);

/// The maps get scores only round the candidates of a search of the binned tomogram. Each is that
/// of its voxel and rotation, so never above what an exhaustive search finds there.
std::unique_ptr<Strategy> make_coarse_to_fine(const SearchSetup& setup,
                                              std::vector<Rotation> rotations,
                                              Coarsening coarsening, Context& context);

}  // namespace voxmill::matching

#pragma once

#include "device/fft_plan.h"
#include "tasks/tomography/slices/gridding_kernel.h"
#include "tasks/tomography/slices/strips.h"

namespace voxmill::tomography {

/// A transform that is too long for the first cache. Its outer stages cut it into blocks that fit,
/// and each of those then goes through the inner stages alone.
struct BlockedFft {
  explicit BlockedFft(Index length);

  std::vector<FftStage<float>> outer;
  std::vector<FftStage<float>> inner;
  Index block = 0;
  std::vector<std::int32_t> positions;  ///< Where each frequency is left.
};

/// All that the stages of a back-projection look up.
struct SliceTables {
  SliceTables(const SliceGeometry& geometry, Spokes own_spokes, Strips own_strips);

  /// No less than the tables take.
  static Index bytes(const Spokes& spokes, const Strips& strips);

  Spokes spokes;
  Strips strips;
  GriddingKernel kernel;
  BlockedFft row_fft;
  BlockedFft grid_fft;
  Index columns = 0;  ///< Of the detector.
  /// For each column of a half acquisition, the weight beside the opposite projection. Otherwise
  /// it is empty.
  std::vector<float> overlap;
  /// For each column past the detector's last, how much it has of the first and not of the last.
  std::vector<float> extension;
  /// For each sample of a spoke, the filter with all constant factors.
  std::vector<float> response;
  /// The spokes that one transform makes: one of two projections, or two of one each.
  std::vector<Range> pairs;
  /// For each spoke and each strip, where the samples start within the strip's place.
  std::vector<std::uint32_t> offsets;
  /// For each row or column of a slice, rounded up to a multiple of 8: where the grid's transform
  /// leaves it, and the factor that undoes the kernel.
  std::vector<std::int32_t> voxel_positions;
  std::vector<float> voxel_factors;
};

}  // namespace voxmill::tomography

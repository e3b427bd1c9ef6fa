#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "base/box.h"
#include "base/remark.h"

namespace voxmill::tomography {

enum class SliceFilter : std::uint8_t { ramp, shepp_logan, hann };
inline constexpr std::array<std::string_view, 3> slice_filter_names{"ramp", "shepp-logan", "hann"};

/// Throws for a name that is not among `slice_filter_names`.
SliceFilter slice_filter_named(std::string_view name);

/// How sinograms of a parallel beam become slices. The point (X, Y) of a slice lands on column
/// centre + X cos t + Y sin t. X grows with the slice's column and Y against its row, and both are
/// 0 in the middle of the slice.
struct SliceGeometry {
  Index columns = 0;
  std::vector<double> angles;  ///< In degrees, one for each projection, in any order.
  double centre = 0;           ///< The column of the axis. The middle of the first pixel is 0.
  SliceFilter filter = SliceFilter::ramp;
  /// Whether the scan is a full turn about an axis near one edge, so that opposite projections
  /// complete each other.
  bool half_acquisition = false;
  double gain = 1;  ///< A factor for all voxels. With 1 they are attenuation per pixel.
};

/// The number of voxels along each side of a slice: the columns, or for a half acquisition twice
/// the distance from the axis to the farther edge.
Index slice_size(const SliceGeometry& geometry);

/// Whether finite angles go round the whole circle, as a half acquisition needs.
bool covers_full_turn(std::span<const double> angles);

/// Whether opposite projections are weighted so that they complete each other. Beside a half
/// acquisition, that is an unbroken whole turn about an axis a little off the middle, where only
/// one of the two sees the rim of the slice.
bool joins_opposites(const SliceGeometry& geometry);

/// Throws `no_angles`, `angles_not_finite` or `angles_cover_too_little`. Returns the warning
/// `missing_angles` if a wedge is missing that is small enough to go on.
std::vector<Remark> check_slice_angles(std::span<const double> angles, bool half_acquisition);

/// Throws `centre_outside_detector`.
void check_slice_centre(double centre, Index columns);

/// The angle in radians that each projection stands for, on a circle of `period` degrees: half of
/// the way to each neighbour. Projections at the same angle get equal parts.
std::vector<double> angle_shares(std::span<const double> angles, double period);

}  // namespace voxmill::tomography

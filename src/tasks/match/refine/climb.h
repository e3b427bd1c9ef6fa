#pragma once

#include "tasks/match/kernels/cloud.h"
#include "tasks/match/patch.h"
#include "tasks/match/rotations/quaternion.h"
#include "tasks/match/rotations/spline.h"

// These types find the pose of a template near one place. The template is a few thousand weighted
// points, and the filters are applied to the tomogram in its place, so a pose and its gradient cost
// no transform.

namespace voxmill::matching {

/// A pose of the template, and its correlation or score.
struct Placement {
  Quaternion turn;
  Point shift{};
  double value = 0;
};

/// A value, and how it grows with a shift and with a turn, both in the template's own frame.
struct Slope {
  double value = 0;
  std::array<double, 6> gradient{};
};

/// The voxels of a template that matter, as weighted points around its centre.
struct Cloud {
  /// Takes the voxels on a lattice of this spacing that hold all but a hundredth of the energy.
  Cloud(const Patch& particle, Index spacing);

  Points points;
  double lever = 1;  ///< How far a typical point moves in a turn of one radian.
};

/// The voxels around a centre, padded with zeros as far as `reach`.
class Neighbourhood {
 public:
  Neighbourhood(const Patch& voxels, double reach);
  /// The side of the square or the cube that holds this reach.
  static Index side_for(double reach) { return 2 * static_cast<Index>(reach) + 5; }

  /// The correlation of a posed cloud with the linearly interpolated voxels, and its gradient.
  Slope slope(const Cloud& cloud, const Placement& at) const;

  /// The offsets of the voxels nearest to a turned cloud. They are the same for all neighbourhoods
  /// of one reach.
  std::vector<std::int32_t> places(const Cloud& cloud, const Quaternion& turn) const;
  /// Returns for each place its values under these shifts of whole voxels.
  std::vector<PointRow> rows(std::span<const std::int32_t> places,
                             std::span<const Point> shifts) const;

 private:
  Index side_;
  Index plane_;  ///< The stride from one plane to the next, or 0 if there is only one.
  std::vector<float> values_;
};

/// Tries a cloud in many orientations, each at some shifts, on the nearest voxels.
class Sweep {
 public:
  /// `any` has the reach of the neighbourhoods to come. Shifts go as far as `spacing` along an
  /// axis.
  Sweep(const Cloud& cloud, Quaternions orientations, const Neighbourhood& any, Index spacing,
        bool planar);

  /// Returns each orientation at its best shift.
  std::vector<Placement> run(const Cloud& cloud, const Neighbourhood& neighbourhood) const;
  Index shared_bytes() const;
  Index thread_bytes() const;

 private:
  Quaternions orientations_;
  std::vector<Point> shifts_;
  std::vector<std::int32_t> touched_;  ///< The places that any orientation has.
  /// For each orientation, the indices of its points in `touched_`.
  std::vector<std::vector<std::int32_t>> rows_;
};

/// What `climb` knows of the peaks before it starts.
struct PeakShape {
  double lever = 1;  ///< See Cloud.
  /// The curvature of a peak of height 1, per square voxel of movement, for a shift and for a turn.
  std::array<double, 2> curvature{1, 1};
  double stride = 1;      ///< The longest step, in voxels.
  double most_shift = 1;  ///< The longest shift from the site, in voxels.

  /// Measures the peak that a template makes with itself, whose voxels are `own`.
  static PeakShape of(const Cloud& cloud, const Neighbourhood& own, double stride,
                      double most_shift);
};

/// Goes uphill from `start` by BFGS, with at most so many calls of `slope`. It never ends lower.
Placement climb(const std::function<Slope(const Placement&)>& slope, Placement start,
                const PeakShape& peak_shape, int calls);

}  // namespace voxmill::matching

#include "tasks/tomography/centre/centre.h"

#include <cmath>
#include <numbers>

#include "base/error.h"
#include "tasks/tomography/centre/reading.h"
#include "tasks/tomography/centre/verdict.h"
#include "tasks/tomography/slices/geometry.h"

namespace voxmill::tomography {
namespace {

/// A tilt of the axis is worth a warning from this many pixels between top and bottom.
constexpr double noticeable_tilt = 2;

Centre find_centre_along(const Chain& scan, int frame_axis, std::span<const double> angles,
                         Context& context, std::string_view name) {
  naming(name, [&] { check_slice_angles(angles, false); });
  const Shape& shape = scan.info().shape;
  const centring::Seams seams = centring::choose_seams(angles);
  if (shape[axis_x] < centring::least_columns || product(shape) == 0 || seams.frames.size() < 4) {
    return {.centre = static_cast<double>(shape[axis_x] - 1) / 2,
            .doubt = "there are too few rows, columns or projections to find it."};
  }
  centring::SeamRows rows = centring::read_seams(scan, frame_axis, seams, context, name);
  for (const Index frame : seams.frames)
    rows.angles.push_back(std::fmod(angles[frame], 360) * std::numbers::pi / 180);
  const centring::Verdict verdict = centring::judge_seams(std::move(rows));
  // The digits that are dropped mean nothing, and the rest can be typed as a flag.
  const double centre = std::round(verdict.fit.centre * 100) / 100;
  Centre found{centre, std::floor(verdict.confidence * 1000) / 1000,
               is_half_acquisition(angles, shape[axis_x], centre), verdict.doubt};
  if (verdict.doubt.empty() && std::abs(verdict.fit.tilt) > noticeable_tilt) {
    context.warn("axis_tilted",
                 "the axis is tilted: the centre moves by about {:+.1f} pixels from the first row "
                 "to the last. For sharp slices there, reconstruct several ranges of rows, "
                 "as with --crop-scan y=0:500. Each then gets its own centre.",
                 verdict.fit.tilt);
  }
  return found;
}

}  // namespace

Centre find_centre(const Chain& projections, std::span<const double> angles, Context& context,
                   std::string_view name) {
  return find_centre_along(projections, axis_z, angles, context, name);
}

Centre find_centre_of_sinograms(const Chain& sinograms, std::span<const double> angles,
                                Context& context) {
  return find_centre_along(sinograms, axis_y, angles, context, {});
}

bool is_half_acquisition(std::span<const double> angles, Index columns, double centre) {
  const auto width = static_cast<double>(columns);
  return std::abs(centre - (width - 1) / 2) > width / 6 && covers_full_turn(angles);
}

}  // namespace voxmill::tomography

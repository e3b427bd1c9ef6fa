#include "tasks/tomography/slices/geometry.h"

#include <cmath>
#include <numbers>

#include "base/error.h"

namespace voxmill::tomography {
namespace {

/// With a wider wedge missing, in degrees, the streaks are as strong as the sample.
constexpr double widest_missing_wedge = 45;

/// An angle on a circle, and the way from it to the next.
struct Bearing {
  Index projection = 0;
  double angle = 0;
  double gap = 0;
};

std::vector<Bearing> bearings_in_order(std::span<const double> angles, double period) {
  std::vector<Bearing> bearings;
  for (const double angle : angles) {
    const double rest = std::fmod(angle, period);
    bearings.push_back({std::ssize(bearings), rest < 0 ? rest + period : rest});
  }
  std::ranges::stable_sort(bearings, {}, &Bearing::angle);
  for (std::size_t i = 0; i < bearings.size(); ++i) {
    const double next =
        i + 1 < bearings.size() ? bearings[i + 1].angle : bearings[0].angle + period;
    bearings[i].gap = next - bearings[i].angle;
  }
  return bearings;
}

bool is_missing_wedge(double gap, double usual_gap) {
  return gap > std::max(5.0, 4 * usual_gap);
}

/// The widest gap, and a gap that a quarter of all reach, which repeated angles do not shrink.
std::pair<double, double> widest_and_usual_gap(std::span<const double> angles, double period) {
  std::vector<double> gaps;
  for (const Bearing& bearing : bearings_in_order(angles, period)) gaps.push_back(bearing.gap);
  std::ranges::sort(gaps);
  return {gaps.back(), gaps[gaps.size() * 3 / 4]};
}

}  // namespace

SliceFilter slice_filter_named(std::string_view name) {
  const auto* const found = std::ranges::find(slice_filter_names, name);
  if (found == slice_filter_names.end()) {
    fail(ErrorKind::invalid_argument, "`filter=` must be one of {}, not '{}'.",
         fmt::join(slice_filter_names, ", "), name);
  }
  return static_cast<SliceFilter>(found - slice_filter_names.begin());
}

Index slice_size(const SliceGeometry& geometry) {
  if (!geometry.half_acquisition) return geometry.columns;
  check_slice_centre(geometry.centre, geometry.columns);
  const double reach = std::max(geometry.centre, geometry.columns - 1 - geometry.centre);
  return std::llround(2 * reach + 1);
}

bool covers_full_turn(std::span<const double> angles) {
  return !angles.empty() && widest_and_usual_gap(angles, 360).first <= widest_missing_wedge;
}

bool joins_opposites(const SliceGeometry& geometry) {
  if (geometry.half_acquisition) return true;
  const auto columns = static_cast<double>(geometry.columns);
  const double offset = std::abs(geometry.centre - (columns - 1) / 2);
  // Closer to the middle there is little to gain, and a beam that fades would draw a ring.
  return offset >= std::max(columns / 50, 1.0) && offset <= columns / 6 &&
         !geometry.angles.empty() && widest_and_usual_gap(geometry.angles, 360).first <= 5;
}

std::vector<Remark> check_slice_angles(std::span<const double> angles, bool half_acquisition) {
  if (angles.empty()) {
    fail({ErrorKind::mismatch, "no_angles"},
         "the angles of the projections are not known. Give them with `angles=`.");
  }
  for (std::size_t i = 0; i < angles.size(); ++i) {
    if (std::isfinite(angles[i])) continue;
    fail({ErrorKind::mismatch, "angles_not_finite"},
         "the angle of projection {} is {}. Give finite degrees with `angles=`.", i, angles[i]);
  }
  const double period = half_acquisition ? 360 : 180;
  const auto [widest, usual] = widest_and_usual_gap(angles, period);
  if (widest > widest_missing_wedge) {
    const auto [low, high] = std::ranges::minmax(angles);
    const bool like_radians = high - low > 2.5 && high - low < 6.5;
    fail({ErrorKind::mismatch, "angles_cover_too_little"},
         "the angles run from {:g} to {:g} degrees and leave a gap of {:.4g} in the {:g} that {} "
         "needs. The gap may be at most {:g}.{}",
         low, high, widest, period, half_acquisition ? "a half acquisition" : "a reconstruction",
         widest_missing_wedge, like_radians ? " If they are radians, give them in degrees." : "");
  }
  if (!is_missing_wedge(widest, usual)) return {};
  return {make_warning("missing_angles",
                       "the angles leave a gap of {:.3g} degrees, so the slices will have streaks.",
                       widest)};
}

void check_slice_centre(double centre, Index columns) {
  if (centre >= 0 && centre <= static_cast<double>(columns - 1)) return;
  fail({ErrorKind::mismatch, "centre_outside_detector"},
       "the centre {:g} is outside the detector, whose columns run from 0 to {}. Give one within "
       "them with `centre=`.",
       centre, columns - 1);
}

std::vector<double> angle_shares(std::span<const double> angles, double period) {
  // Angles that were stored as float32 differ by this much, although they are meant to be the same.
  constexpr double same = 1e-4;
  std::vector<Bearing> bearings = bearings_in_order(angles, period);
  // The circle is cut at its widest gap, so that the cut parts no angles that are the same.
  std::ranges::rotate(bearings, std::ranges::max_element(bearings, {}, &Bearing::gap) + 1);
  std::vector<double> shares(angles.size());
  double before = bearings.back().gap;
  for (std::size_t first = 0, last = 0; first < bearings.size(); first = ++last) {
    double share = before / 2;
    for (; last + 1 < bearings.size() && bearings[last].gap < same; ++last)
      share += bearings[last].gap;
    before = bearings[last].gap;
    share = (share + before / 2) / static_cast<double>(last + 1 - first) * std::numbers::pi / 180;
    for (std::size_t i = first; i <= last; ++i) shares[bearings[i].projection] = share;
  }
  return shares;
}

}  // namespace voxmill::tomography

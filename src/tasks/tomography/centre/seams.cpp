#include "tasks/tomography/centre/seams.h"

#include <algorithm>
#include <cmath>

namespace voxmill::tomography::centring {
namespace {

constexpr Index most_seams = 4;
/// Seams that are closer than this many degrees would show the same features.
constexpr double least_seam_distance = 15;

struct Direction {
  double degrees = 0;  ///< From 0 to 360.
  Index frame = 0;
};

double within_turn(double degrees) {
  return degrees - 360 * std::floor(degrees / 360);
}

/// Sorts the frames by angle. Of those at one angle it keeps two, since more would crowd out the
/// neighbours that show how features move.
std::vector<Direction> sorted_directions(std::span<const double> angles) {
  std::vector<Direction> all;
  for (Index frame = 0; frame < std::ssize(angles); ++frame)
    all.push_back({within_turn(angles[frame]), frame});
  std::ranges::stable_sort(all, {}, &Direction::degrees);
  std::vector<Direction> kept;
  for (const Direction& one : all) {
    if (kept.size() < 2 || one.degrees - kept[kept.size() - 2].degrees > 2e-3) kept.push_back(one);
  }
  return kept;
}

/// The signed angle from the opposite of `degrees` to the nearest direction.
double miss_of_opposite(const std::vector<Direction>& sorted, double degrees) {
  const double opposite = within_turn(degrees + 180);
  const Index count = std::ssize(sorted);
  const Index next =
      std::ranges::lower_bound(sorted, opposite, {}, &Direction::degrees) - sorted.begin();
  const double after = std::remainder(sorted[next % count].degrees - opposite, 360);
  const double before = std::remainder(sorted[(next + count - 1) % count].degrees - opposite, 360);
  return std::abs(after) < std::abs(before) ? after : before;
}

/// Starts with the pair that is most nearly opposite, and adds others as far from it as possible.
std::vector<double> seam_directions(const std::vector<Direction>& sorted) {
  std::vector<double> misses;
  for (const Direction& one : sorted) misses.push_back(miss_of_opposite(sorted, one.degrees));
  const Index best =
      std::ranges::min_element(misses, {}, [](double miss) { return std::abs(miss); }) -
      misses.begin();
  const double tolerance = std::abs(misses[best]) + 360.0 / static_cast<double>(sorted.size());
  std::vector seams{sorted[best].degrees + misses[best] / 2};
  while (std::ssize(seams) < std::min(most_seams, std::ssize(sorted) / 8)) {
    double farthest = 0;
    double choice = 0;
    for (std::size_t i = 0; i < sorted.size(); ++i) {
      if (std::abs(misses[i]) > tolerance) continue;
      double distance = 90;
      for (const double seam : seams)
        distance = std::min(distance, std::abs(std::remainder(sorted[i].degrees - seam, 180)));
      if (distance <= farthest) continue;
      farthest = distance;
      choice = sorted[i].degrees + misses[i] / 2;
    }
    if (farthest < least_seam_distance) break;
    seams.push_back(choice);
  }
  return seams;
}

}  // namespace

Seams choose_seams(std::span<const double> angles) {
  std::vector<Direction> left = sorted_directions(angles);
  const std::vector<double> directions = seam_directions(left);
  const Index sides = 2 * std::ssize(directions);
  Seams seams{.per_side = std::min(most_frames, std::ssize(left)) / sides};
  seams.frames.resize(sides * seams.per_side);
  for (Index place = 0; place < seams.per_side; ++place) {
    for (Index side = 0; side < sides; ++side) {
      const double wanted = directions[side / 2] + (side % 2 == 0 ? 0 : 180);
      const auto nearest = std::ranges::min_element(left, {}, [wanted](const Direction& one) {
        return std::abs(std::remainder(one.degrees - wanted, 360));
      });
      seams.frames[side * seams.per_side + place] = nearest->frame;
      left.erase(nearest);
    }
  }
  return seams;
}

}  // namespace voxmill::tomography::centring

#include "tasks/match/search/spot_check.h"

#include <random>

#include "base/error.h"
#include "engine/parallel.h"

namespace voxmill::matching {
namespace {

constexpr Index checked_peaks = 4;
constexpr Index seeded_spots = 12;
/// The threads are few, as each holds the kernels of a pose, which no plan counts.
constexpr int most_checking_threads = 4;
/// This is ten times the error that scores are documented to have, so that no sound device is
/// refused.
constexpr double allowed_error = 1e-3;

/// Returns a generator that is the same in every run, and differs for each tile and each of its
/// jobs.
std::mt19937_64 seeded_for(const Box& box, std::span<const Index> scored, Index use) {
  std::seed_seq seed{box.begin[axis_z], box.begin[axis_y], box.begin[axis_x], scored.back(), use};
  return std::mt19937_64(seed);
}

}  // namespace

/// What the device says of one voxel.
struct SpotCheck::Spot {
  Shape at{};  ///< It counts from the tile's first output.
  double score = 0;
  Index rotation = 0;
};

struct SpotCheck::Survey {
  std::vector<Spot> spots;
  Trials sums;
};

struct SpotCheck::Exact {
  double score = 0;
  /// It is infinite where rounding decides whether there is a score at all.
  double tolerance = 0;
};

SpotCheck::SpotCheck(const Particle& particle, const std::vector<Rotation>& rotations,
                     const TileLayout& layout, const TileImage& image, std::string device)
    : particle_(particle),
      rotations_(rotations),
      layout_(layout),
      image_(image),
      device_(std::move(device)),
      poser_(particle.probe(), layout) {}

void SpotCheck::refuse(std::string_view finding) const {
  fail({ErrorKind::io, "wrong_scores"},
       "device '{}': it computes wrong scores: {}. Upgrade its driver, or pass `device=cpu`.",
       device_, finding);
}

SpotCheck::Survey SpotCheck::survey(const Correlator& correlator, const LoadedTile& tile,
                                    std::span<const Index> scored) const {
  const Index width = tile.box.extent(axis_x);
  const Index area = tile.box.extent(axis_y) * width;
  // Each plane gives its best voxel, some random ones, and its sums.
  std::vector<Survey> planes(tile.box.extent(axis_z));
  for_each_in_parallel(std::ssize(planes), layout_.threads, [&](Index z, int /*thread*/) {
    std::vector<std::uint8_t> searched(area);
    image_.searched(z, searched);
    if (std::ranges::count(searched, 0) == area) return;
    std::vector<double> scores(area);
    std::vector<float> indices(area);
    correlator.read(z, scores, indices);
    Survey& plane = planes[z];
    Index best = -1;
    for (Index i = 0; i < area; ++i) {
      if (searched[i] == 0) continue;
      if (!std::isfinite(scores[i]) || !(indices[i] >= static_cast<float>(scored.front()) &&
                                         indices[i] <= static_cast<float>(scored.back())))
        refuse(fmt::format("it gives a voxel {:.4g}, for rotation {}", scores[i], indices[i]));
      plane.sums = plane.sums + Trials{scores[i] != 0 ? 1.0 : 0.0, scores[i] * scores[i]};
      if (best < 0 || scores[i] > scores[best]) best = i;
    }
    const auto add = [&](Index i) {
      plane.spots.push_back(
          {{0, 0, z, i / width, i % width}, scores[i], static_cast<Index>(indices[i])});
    };
    add(best);
    std::mt19937_64 random = seeded_for(tile.box, scored, z);
    for (Index n = 0; n < seeded_spots; ++n) {
      auto i = static_cast<Index>(random() % searched.size());
      while (searched[i] == 0) i = (i + 1) % area;
      add(i);
    }
  });
  Survey all;
  std::vector<Spot> seeded;
  for (const Survey& plane : planes) {
    if (plane.spots.empty()) continue;
    all.sums = all.sums + plane.sums;
    all.spots.push_back(plane.spots[0]);
    seeded.insert(seeded.end(), plane.spots.begin() + 1, plane.spots.end());
  }
  std::ranges::stable_sort(all.spots, std::greater(), &Spot::score);
  all.spots.resize(std::min(std::ssize(all.spots), checked_peaks));
  std::ranges::sample(seeded, std::back_inserter(all.spots), seeded_spots,
                      seeded_for(tile.box, scored, -1));
  return all;
}

SpotCheck::Exact SpotCheck::score_at(const Spot& spot, const Kernels& kernels,
                                     const LoadedTile& tile) const {
  const auto& [values, weights, squares] = kernels;
  const bool normalises = particle_.normalises();
  const bool has_gaps = layout_.scoring == Scoring::both_masks;
  // The sums that Scoring names, over the voxels that are kept.
  double ft = 0;
  double f = 0;
  double ff = 0;
  double share = 0;
  double t = 0;
  double tt = 0;
  double kernel_size = 0;
  std::vector<double> row(layout_.kernel[axis_x]);
  std::size_t i = 0;
  for (Index z = 0; z < layout_.kernel[axis_z]; ++z) {
    for (Index y = 0; y < layout_.kernel[axis_y]; ++y) {
      image_.row(spot.at[axis_z] + z, spot.at[axis_y] + y, spot.at[axis_x], tile.centre, tile.scale,
                 row);
      for (const double value : row) {
        const std::size_t at = i++;
        kernel_size += std::abs(values[at]);
        if (std::isnan(value)) continue;
        ft += value * values[at];
        if (!normalises) continue;
        f += value * weights[at];
        ff += value * value * weights[at];
        share += weights[at];
        t += values[at];
        tt += has_gaps ? squares[at] : 0;
      }
    }
  }
  const double rounding = 32 * (layout_.float64 ? std::numeric_limits<double>::epsilon()
                                                : std::numeric_limits<float>::epsilon());
  // Without normalising, no voxel of the tile is beyond 1. A filter is rounded as a float is.
  if (!normalises) return {ft, allowed_error * (std::abs(ft) + kernel_size / 100)};
  constexpr Exact doubtful{0, std::numeric_limits<double>::infinity()};
  constexpr double least_share = 0.3;
  if (share < least_share - allowed_error) return {0, allowed_error};
  if (share < least_share + allowed_error) return doubtful;
  const double variance = ff / share - f * f / share / share;
  const double template_variance = has_gaps ? tt / share - t * t / share / share : 1;
  if (!(variance > 0 && template_variance > 0)) return doubtful;
  // This bounds the relative error of the device's two variances.
  const double variance_error =
      8 * rounding * ((tile.magnitude + ff / share) / variance + 1 / template_variance) / share;
  if (!(variance_error < 0.5)) return doubtful;
  const double score =
      (ft / share - f * t / share / share) / std::sqrt(variance * template_variance);
  return {score, allowed_error + variance_error * (std::abs(score) + 0.1)};
}

Trials SpotCheck::check(const Correlator& correlator, const LoadedTile& tile,
                        std::span<const Index> scored, Index rivals) const {
  const Survey found = survey(correlator, tile, scored);
  std::vector<Index> posed;
  std::ranges::sample(scored, std::back_inserter(posed), rivals, seeded_for(tile.box, scored, -2));
  for (const Spot& spot : found.spots) {
    if (std::ranges::count(posed, spot.rotation) == 0) posed.push_back(spot.rotation);
  }
  const Point centre = box_centre(particle_.shape());
  const auto check_pose = [&](Index i, int /*thread*/) {
    Kernels kernels;
    poser_.pose(rigid_map(rotations_[posed[i]], centre), kernels);
    for (const Spot& spot : found.spots) {
      const Exact exact = score_at(spot, kernels, tile);
      const double lead = exact.score - spot.score;
      if ((spot.rotation == posed[i] ? std::abs(lead) : lead) <= exact.tolerance) continue;
      refuse(fmt::format(
          "at x, y, z = {}, {}, {} its best is {:.4g}, for rotation {}, and the CPU has {:.4g} for "
          "rotation {}",
          tile.box.begin[axis_x] + spot.at[axis_x], tile.box.begin[axis_y] + spot.at[axis_y],
          tile.box.begin[axis_z] + spot.at[axis_z], spot.score, spot.rotation, exact.score,
          posed[i]));
    }
  };
  for_each_in_parallel(std::ssize(posed), std::min(layout_.threads, most_checking_threads),
                       check_pose);
  return found.sums;
}

void SpotCheck::check_sums(const Trials& claims, const Trials& found) const {
  // Cards of different makes may round a few scores to 0 that the other does not.
  const auto agree = [](double a, double b) { return std::abs(a - b) <= 0.02 * b + 1e-30; };
  if (agree(claims.count, found.count) && agree(claims.squares, found.squares)) return;
  refuse(fmt::format("it counts {} scores whose squares add up to {:.4g}, but holds {} and {:.4g}",
                     claims.count, claims.squares, found.count, found.squares));
}

}  // namespace voxmill::matching

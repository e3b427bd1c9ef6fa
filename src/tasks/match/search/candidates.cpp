#include "tasks/match/search/candidates.h"

#include <mutex>

#include "tasks/match/boxes.h"

namespace voxmill::matching {
namespace {

/// How many rotations of the full set are tried around a peak, and how many at most are scored
/// exactly.
constexpr std::size_t neighbours = 4;
constexpr std::size_t most_exact = 5;

void keep_better(VoxelScores& scores, Index place, const VoxelScore& voxel) {
  VoxelScore& kept = scores.try_emplace(place, voxel).first->second;
  if (std::pair(voxel.score, -voxel.rotation) > std::pair(kept.score, -kept.rotation)) kept = voxel;
}

class CandidateScorer {
 public:
  CandidateScorer(const SearchInputs& inputs, const Fitter& fitter, const Thresholds& thresholds,
                  double step, std::string_view symmetry)
      : inputs_(inputs),
        fitter_(fitter),
        thresholds_(thresholds),
        step_(step),
        group_(point_group(symmetry)),
        quaternions_(quaternions_of(inputs.rotations)) {}

  /// Scores the voxels around a candidate. `voxels` are those that for_each_site gives.
  VoxelScores score_around(const Candidate& candidate, const View& voxels) const {
    const Fitter::Site site = fitter_.site(voxels, candidate.site);
    std::vector<Placement> peaks = survey(candidate, site);
    // Most candidates are noise, and not worth an exact score unless they were asked for.
    const bool is_faint = !candidate.is_requested && candidate.coarse_score < thresholds_.solid;
    if (is_faint && !peaks.empty() && peaks[0].value < 1.06 * thresholds_.too_low) return {};
    // The coarse rotation is tried too, as it is within the cone, which the other peaks may have
    // left.
    peaks.push_back({candidate.turn});
    const std::vector<Trial> trials = snap(peaks, site);
    VoxelScores scores;
    Kernels kernels;
    double best = 0;
    for (std::size_t n = 0; n < std::min(most_exact, trials.size()); ++n) {
      // The plain correlation leaves out what the wedge does to the template's size.
      if (n > 0 &&
          (best < thresholds_.too_low || trials[n].near.value < 0.92 * trials[0].near.value))
        break;
      best = std::max(best, walk(trials[n], candidate.site, voxels, kernels, scores));
    }
    return scores;
  }

 private:
  struct Trial {
    Index rotation = 0;
    Placement near;
  };

  std::vector<Placement> survey(const Candidate& candidate, const Fitter::Site& site) const {
    using enum Fitter::Effort;
    std::vector<Placement> peaks = fitter_.survey(
        site, candidate.hints, candidate.coarse_score < thresholds_.likely ? hints_only : quick);
    const double best = peaks.empty() ? 0 : peaks[0].value;
    if (best < thresholds_.certain &&
        (candidate.coarse_score >= thresholds_.solid || best > thresholds_.too_low))
      peaks = fitter_.survey(site, candidate.hints, thorough);
    return peaks;
  }

  /// The rotations of the set that are nearest to the peaks, the most promising first.
  std::vector<Trial> snap(const std::vector<Placement>& peaks, const Fitter::Site& site) const {
    std::vector<Trial> trials;
    const double reach = std::cos(std::min(1.5 * step_, 180.0) * degree / 2);
    for (const Placement& peak : peaks) {
      if (peak.value < 0.85 * peaks[0].value && !trials.empty()) break;
      std::vector<std::pair<double, Index>> nearest;
      for (const Quaternion& symmetry : group_) {
        const Quaternion image = peak.turn * symmetry;
        for (Index i = 0; i < std::ssize(quaternions_); ++i) {
          if (const double nearness = image.nearness(quaternions_[i]); nearness >= reach)
            nearest.emplace_back(-nearness, i);
        }
      }
      std::ranges::sort(nearest);
      for (const auto& [unused, i] :
           std::span(nearest).first(std::min(neighbours, nearest.size()))) {
        if (std::ranges::count(trials, i, &Trial::rotation) > 0) continue;
        Placement near{quaternions_[i], peak.shift};
        near.value = fitter_.correlation(site, near);
        trials.push_back({i, near});
      }
    }
    std::ranges::stable_sort(trials, std::greater(),
                             [](const Trial& trial) { return trial.near.value; });
    return trials;
  }

  /// Scores voxels uphill from the trial's own, up to a maximum and its neighbours. Returns the
  /// maximum.
  double walk(const Trial& trial, const Shape& site, const View& voxels, Kernels& kernels,
              VoxelScores& scores) const {
    fitter_.pose(inputs_.rotations[trial.rotation], kernels);
    const Box all = Box::of(inputs_.tomogram.shape());
    const Box allowed = intersect(
        cube_round(site, static_cast<Index>(Fitter::most_shift(inputs_.particle)) + 2), all);
    Shape at = site;
    for (const int axis : spatial_axes) {
      at[axis] = std::clamp<Index>(site[axis] + std::lround(trial.near.shift.at(axis_x - axis)), 0,
                                   all.end[axis] - 1);
    }
    std::map<Shape, double> seen;
    const auto score = [&](const Shape& voxel) {
      if (intersect(Grid{}.box(voxel), allowed).empty()) return -1.0;
      const auto [found, added] = seen.try_emplace(voxel);
      if (added) {
        found->second = fitter_.score(kernels, voxels, voxel);
        keep_better(scores, all.offset(voxel),
                    {static_cast<float>(found->second), static_cast<float>(trial.rotation)});
      }
      return found->second;
    };
    for (Shape from{-1}; std::exchange(from, at) != at;) {
      for (int side = 0; side < 6; ++side) {
        Shape next = from;
        next.at(axis_z + side / 2) += side % 2 == 0 ? -1 : 1;
        if (score(next) > score(at)) at = next;
      }
    }
    return score(at);
  }

  const SearchInputs& inputs_;
  const Fitter& fitter_;
  Thresholds thresholds_;
  double step_;
  Quaternions group_;
  Quaternions quaternions_;  ///< The full set of rotations.
};

}  // namespace

VoxelScores score_candidates(const std::vector<Candidate>& candidates, const Thresholds& thresholds,
                             const SearchInputs& inputs, const Fitter& fitter, double step,
                             std::string_view symmetry, Context& context) {
  const CandidateScorer scorer(inputs, fitter, thresholds, step, symmetry);
  std::vector<Shape> sites;
  for (const Candidate& candidate : candidates) sites.push_back(candidate.site);
  SiteWork needs = fitter.needs("scoring candidates", inputs.fill);
  needs.shared_bytes += std::ssize(sites) * kibibyte;
  VoxelScores all;
  std::mutex mutex;
  for_each_site(inputs.tomogram, sites, needs, context, [&](Index i, const View& voxels) {
    const VoxelScores own = scorer.score_around(candidates[i], voxels);
    const std::scoped_lock lock(mutex);
    for (const auto& [place, voxel] : own) keep_better(all, place, voxel);
  });
  return all;
}

}  // namespace voxmill::matching

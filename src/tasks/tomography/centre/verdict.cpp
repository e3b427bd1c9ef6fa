#include "tasks/tomography/centre/verdict.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numeric>

#include "base/remark.h"
#include "tasks/tomography/centre/candidates.h"

namespace voxmill::tomography::centring {
namespace {

// At each of these limits the confidence is a half.

/// Half a pixel is three times this standard error.
constexpr double largest_error = 0.17;
constexpr double least_evidence = 10;
constexpr double largest_mismatch = 0.6;
/// Another centre may have this share of the best one's evidence.
constexpr double largest_rival = 0.6;

/// Falls from 1 to 0, and is a half where `value` reaches its limit.
double trust_below(double value, double limit) {
  return 1 / (1 + std::pow(value / limit, 4));
}

/// Compares the broad outlines on the two sides of the seams, and returns 0 for mirror images and 1
/// for unrelated ones. The fit can miss this, since a single kink is symmetric in its fine detail.
double outline_mismatch(const SeamRows& seams, double centre) {
  const Index sum = std::lround(2 * centre);
  const Index first = std::max<Index>(sum - seams.columns + 1, 0);
  const Index overlap = std::min(sum + 1, seams.columns) - first;
  const Index width = std::max<Index>(overlap / 16, 1);
  const Index depth = std::min<Index>(seams.per_side, 2);
  double differences = 0;
  double squares = 0;
  for (Index row = 0; row < seams.rows; ++row) {
    for (Index seam = 0; seam < seams.frames(); seam += 2 * seams.per_side) {
      std::vector<std::complex<double>> pairs(overlap / width);
      for (Index frame = seam; frame < seam + depth; ++frame) {
        const float* const near = seams.line(row, frame);
        const float* const far = seams.line(row, frame + seams.per_side);
        for (Index i = 0; i < std::ssize(pairs) * width; ++i)
          pairs[i / width] += std::complex<double>(near[first + i], far[sum - first - i]);
      }
      // A beam that has faded adds a constant to one side.
      const auto mean = std::reduce(pairs.begin(), pairs.end()) / static_cast<double>(pairs.size());
      for (const std::complex<double>& pair : pairs) {
        differences += std::pow((pair - mean).real() - (pair - mean).imag(), 2);
        squares += std::norm(pair - mean);
      }
    }
  }
  return squares > 0 ? differences / squares : 1;
}

/// Returns the fits by their evidence, the best first.
std::vector<MirrorFit> fit_candidates(const SeamRows& seams) {
  std::vector<MirrorFit> fits;
  for (const Candidate& candidate : find_candidates(seams)) {
    MirrorFit fit{candidate.centre};
    improve_fit(seams, fit, candidate.reach, FitGoal::approach);
    if (fit.evidence > 0) improve_fit(seams, fit, 3, FitGoal::approach);
    fits.push_back(std::move(fit));
  }
  std::ranges::stable_sort(fits, std::greater(), &MirrorFit::evidence);
  return fits;
}

}  // namespace

Verdict judge_seams(SeamRows seams) {
  remove_blemishes(seams);
  const std::vector<MirrorFit> fits = fit_candidates(seams);
  Verdict verdict{fits.empty() ? MirrorFit{static_cast<double>(seams.columns - 1) / 2} : fits[0]};
  MirrorFit& best = verdict.fit;
  for (int round = 0; round < 6 && best.evidence > 0; ++round) {
    const double before = best.centre;
    improve_fit(seams, best, 0.5, FitGoal::finish);
    if (round > 0 && std::abs(best.centre - before) < 0.02) break;
  }

  const auto consider = [&verdict](double trust, std::string doubt) {
    if (verdict.confidence >= 0.5 && trust < 0.5) verdict.doubt = std::move(doubt);
    verdict.confidence = std::min(verdict.confidence, trust);
  };
  verdict.confidence = 1;
  const double mismatch = best.evidence > 0 ? outline_mismatch(seams, best.centre) : 1;
  const double evidence = best.evidence * std::pow(std::max(1 - mismatch, 0.0), 2);
  consider(evidence > 0 ? std::min(trust_below(least_evidence, evidence),
                                   trust_below(mismatch, largest_mismatch))
                        : 0,
           "opposite projections are not mirror images about any column. The sample may show too "
           "little, or the axis may lie outside the detector.");
  for (const MirrorFit& other : fits) {
    if (other.evidence > 0 && std::abs(other.centre - fits[0].centre) > 3) {
      consider(trust_below(other.evidence / fits[0].evidence, largest_rival),
               fmt::format("column {:.1f} fits nearly as well.", other.centre));
    }
  }
  consider(trust_below(best.error, largest_error),
           std::isfinite(best.error)
               ? fmt::format("it may be off by {:.1f} pixels.", 3 * best.error)
               : "opposite projections have no features in common that are sharp enough.");
  return verdict;
}

}  // namespace voxmill::tomography::centring

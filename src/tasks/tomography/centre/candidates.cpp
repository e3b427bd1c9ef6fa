#include "tasks/tomography/centre/candidates.h"

#include <algorithm>
#include <cmath>

#include "base/fourier.h"

namespace voxmill::tomography::centring {
namespace {

constexpr std::size_t most_candidates = 5;

/// Correlates the edges on one side of the seams with those on the other, for every centre. An edge
/// is the difference between the sums of two neighbouring runs of `width` pixels.
class EdgeCorrelation {
 public:
  EdgeCorrelation(Index columns, Index width)
      : width_(width),
        size_(columns - 2 * width + 1),
        pair_({1, 1, 1, 2, smooth_length(2 * size_)}),
        products_({1, 1, 1, 1, pair_.shape()[axis_x]}),
        energies_(size_ + 1) {}

  void add(const std::array<std::vector<double>, 2>& sides) {
    for (int side = 0; side < 2; ++side) {
      const double* const line = sides.at(side).data();
      double* const edges = pair_.row(0, side);
      double edge = 0;
      for (Index i = 0; i < width_; ++i) edge += line[width_ + i] - line[i];
      for (Index x = 0; x < size_; ++x) {
        if (x > 0) edge += line[x - 1] - 2 * line[x - 1 + width_] + line[x - 1 + 2 * width_];
        edges[x] = edge;
        energies_[x + 1] += edge * edge;
      }
      std::fill(edges + size_, edges + pair_.shape()[axis_x], 0);
    }
    pair_.analyse_rows();
    const auto both = pair_.spectrum();
    const auto sum = products_.spectrum();
    for (std::size_t k = 0; k < sum.size(); ++k) sum[k] += both[k] * both[sum.size() + k];
  }

  /// Returns the best centre, and the next if that is nearly as good.
  std::vector<Candidate> peaks() && {
    const std::vector<double> scores = significances();
    std::vector<Candidate> found;
    for (Index s = 0; s < std::ssize(scores); ++s) {
      const auto first = scores.begin() + std::max<Index>(s - 2 * width_, 0);
      const auto end = scores.begin() + std::min(s + 2 * width_ + 1, std::ssize(scores));
      if (scores[s] > 0 && std::max_element(first, end) == scores.begin() + s) {
        found.push_back({static_cast<double>(s + 2 * width_ - 1) / 2,
                         static_cast<double>(width_) / 2 + 3, scores[s]});
      }
    }
    std::ranges::stable_sort(found, std::greater(), &Candidate::score);
    const bool has_rival = found.size() > 1 && found[1].score > 0.6 * found[0].score;
    found.resize(std::min<std::size_t>(found.size(), has_rival ? 2 : 1));
    return found;
  }

 private:
  /// Fisher's z of the correlation, by the sum of the two edges' places. It counts the length of
  /// the overlap, so that a few pixels which agree by chance do not win.
  std::vector<double> significances() {
    products_.synthesise();
    for (Index x = 0; x < size_; ++x) energies_[x + 1] += energies_[x];
    std::vector<double> scores(2 * size_ - 1);
    for (Index s = 0; s < std::ssize(scores); ++s) {
      const Index first = std::max<Index>(s - size_ + 1, 0);
      const Index end = std::min(s + 1, size_);
      const double energy = energies_[end] - energies_[first];
      if (end - first < 3 * width_ || !(energy > 1e-9 * energies_[size_])) continue;
      // A mirror turns a rising edge into a falling one.
      const double correlation = std::clamp(-2 * products_.row(0, 0)[s] / energy, -0.995, 0.995);
      scores[s] = std::atanh(correlation) *
                  std::sqrt(static_cast<double>(end - first) / static_cast<double>(width_));
    }
    return scores;
  }

  Index width_;
  Index size_;
  Fourier<double> pair_;
  Fourier<double> products_;
  std::vector<double> energies_;
};

std::vector<double> mean_of_frames(const SeamRows& seams, Index row, Index first, Index count) {
  std::vector<double> mean(seams.columns);
  for (Index frame = first; frame < first + count; ++frame) {
    const float* const line = seams.line(row, frame);
    for (Index x = 0; x < seams.columns; ++x) mean[x] += line[x];
  }
  for (double& value : mean) value /= static_cast<double>(count);
  return mean;
}

/// The projections are compared as they are, and without what all of them share. That takes any
/// stripes away, but also a sample that is round about the axis.
std::vector<Candidate> candidates_at_scale(const SeamRows& seams, Index width) {
  EdgeCorrelation whole(seams.columns, width);
  EdgeCorrelation moving(seams.columns, width);
  const Index depth = std::clamp<Index>(width / 2, 1, std::min<Index>(seams.per_side, 4));
  for (Index row = 0; row < seams.rows; ++row) {
    const std::vector<double> shared = mean_of_frames(seams, row, 0, seams.frames());
    for (Index first = 0; first < seams.frames(); first += 2 * seams.per_side) {
      std::array sides{mean_of_frames(seams, row, first, depth),
                       mean_of_frames(seams, row, first + seams.per_side, depth)};
      whole.add(sides);
      for (std::vector<double>& side : sides) {
        for (Index x = 0; x < seams.columns; ++x) side[x] -= shared[x];
      }
      moving.add(sides);
    }
  }
  std::vector<Candidate> found = std::move(whole).peaks();
  for (const Candidate& candidate : std::move(moving).peaks()) found.push_back(candidate);
  return found;
}

}  // namespace

std::vector<Candidate> find_candidates(const SeamRows& seams) {
  std::vector<Candidate> all;
  for (Index width = 2; width <= std::max<Index>(seams.columns / 10, 2); width *= 3) {
    for (const Candidate& candidate : candidates_at_scale(seams, width)) all.push_back(candidate);
  }
  std::ranges::stable_sort(all, std::greater(), &Candidate::score);
  std::vector<Candidate> distinct;
  for (const Candidate& candidate : all) {
    const bool is_new = std::ranges::none_of(distinct, [&](const Candidate& other) {
      return std::abs(other.centre - candidate.centre) < std::max(other.reach, candidate.reach);
    });
    if (is_new && distinct.size() < most_candidates && candidate.score > 0.25 * all[0].score)
      distinct.push_back(candidate);
  }
  return distinct;
}

}  // namespace voxmill::tomography::centring

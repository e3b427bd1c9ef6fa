#include "tasks/tomography/profiles.h"

namespace voxmill::tomography {
namespace {

constexpr double unknown = std::numeric_limits<double>::quiet_NaN();

double as_sample(float value) {
  return std::abs(value) < 0x1p31F ? value : unknown;
}

/// The means of up to 64 blocks, in which noise and fine patterns cancel.
Profile block_means(const Profile& profile, const SampleGrid& grid) {
  const Index most = std::clamp<Index>(grid.size() / 16, 1, 64);
  const Index across =
      std::min(grid.columns, most / std::min(grid.rows, static_cast<Index>(std::sqrt(most))));
  const Index down = std::min(grid.rows, most / across);
  std::vector<Profile> blocks(down * across);
  for (Index i = 0; i < grid.size(); ++i) {
    const Index row = i / grid.columns * down / grid.rows;
    blocks[row * across + i % grid.columns * across / grid.columns].push_back(profile[i]);
  }
  Profile means(blocks.size());
  std::ranges::transform(blocks, means.begin(), mean_of);
  return means;
}

}  // namespace

Profile profile_of(std::span<const float> frame) {
  Profile profile(frame.size());
  std::ranges::transform(frame, profile.begin(), as_sample);
  return profile;
}

Profile median_profile(const Samples& run, const std::vector<Index>& left_out, bool upper) {
  std::vector<std::span<const float>> frames;
  for (Index k = 0; k < run.count(); ++k) {
    if (!std::ranges::binary_search(left_out, k)) frames.push_back(run.frame(k));
  }
  Profile profile(run.frame(0).size(), unknown);
  std::vector<double> values;
  for (std::size_t i = 0; i < profile.size(); ++i) {
    values.clear();
    for (const std::span<const float> frame : frames) {
      if (const double value = as_sample(frame[i]); !std::isnan(value)) values.push_back(value);
    }
    if (values.empty()) continue;
    const auto middle = values.begin() + (std::ssize(values) - (upper ? 0 : 1)) / 2;
    std::ranges::nth_element(values, middle);
    profile[i] = *middle;
  }
  return profile;
}

Profile add_scaled(Profile a, const Profile& b, double weight) {
  for (std::size_t i = 0; i < a.size(); ++i) a[i] += weight * b[i];
  return a;
}

Profile difference(const Profile& a, const Profile& b) {
  return add_scaled(a, b, -1);
}

double mean_of(const Profile& profile) {
  double sum = 0;
  double count = 0;
  for (const double value : profile) {
    if (std::isnan(value)) continue;
    sum += value;
    ++count;
  }
  return count > 0 ? sum / count : unknown;
}

double deviation_of(const Profile& profile) {
  const double mean = mean_of(profile);
  Profile squares = profile;
  for (double& value : squares) value = (value - mean) * (value - mean);
  return std::sqrt(mean_of(squares));
}

double quantile_of(Profile profile, double share) {
  std::erase_if(profile, [](double value) { return std::isnan(value); });
  if (profile.empty()) return unknown;
  const auto place =
      profile.begin() + std::llround(share * static_cast<double>(profile.size() - 1));
  std::ranges::nth_element(profile, place);
  return *place;
}

Profile lit_ratios(const Profile& a, const Profile& b, const SampleGrid& grid) {
  // At the rim of the beam, a small drift changes the light manyfold.
  constexpr double least_share = 0.3;
  const Profile above = block_means(a, grid);
  const Profile below = block_means(b, grid);
  const double least = least_share * std::max(quantile_of(above, 0.95), quantile_of(below, 0.95));
  Profile ratios;
  for (std::size_t i = 0; i < above.size(); ++i) {
    if (least > 0 && (above[i] >= least || below[i] >= least))
      ratios.push_back(above[i] / std::max(below[i], 1e-3 * least));
  }
  return ratios;
}

}  // namespace voxmill::tomography

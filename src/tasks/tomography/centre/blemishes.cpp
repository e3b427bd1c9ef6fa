#include <algorithm>
#include <cmath>

#include "tasks/tomography/centre/seams.h"

namespace voxmill::tomography::centring {
namespace {

using Line = std::vector<float>;

float quantile_of(Line values, double share) {
  const auto place =
      values.begin() + static_cast<Index>(share * static_cast<double>(values.size()));
  std::ranges::nth_element(values, place);
  return *place;
}

/// Estimates the standard deviation of the noise from the differences between neighbours.
float noise_of(std::span<const float> line) {
  Line steps(line.size() - 1);
  for (std::size_t x = 0; x < steps.size(); ++x) steps[x] = std::abs(line[x + 1] - line[x]);
  return 1.05F * quantile_of(std::move(steps), 0.5);
}

/// The median of the values within `reach` of `x`. The window stays inside the line.
float median_near(std::span<const float> line, Index x, Index reach, Line& window) {
  const Index size = std::min(2 * reach + 1, std::ssize(line));
  const auto first = line.begin() + std::clamp<Index>(x - reach, 0, std::ssize(line) - size);
  window.assign(first, first + size);
  std::ranges::nth_element(window, window.begin() + size / 2);
  return window[size / 2];
}

/// Draws a straight line across each run of values that are not finite.
void bridge_holes(std::span<float> line) {
  const Index size = std::ssize(line);
  for (Index x = 0; x < size; ++x) {
    if (std::isfinite(line[x])) continue;
    Index end = x;
    while (end < size && !std::isfinite(line[end])) ++end;
    const float right = end < size ? line[end] : (x > 0 ? line[x - 1] : 0);
    const float left = x > 0 ? line[x - 1] : right;
    for (Index i = x; i < end; ++i)
      line[i] =
          std::lerp(left, right, static_cast<float>(i - x + 1) / static_cast<float>(end - x + 1));
  }
}

void remove_spikes(std::span<float> line) {
  const Line given(line.begin(), line.end());
  const float limit =
      std::max(8 * noise_of(given), (quantile_of(given, 0.98) - quantile_of(given, 0.02)) / 4);
  Line window;
  for (Index x = 0; x < std::ssize(given); ++x) {
    const float before = given[std::max<Index>(x - 1, 0)];
    const float after = given[std::min(x + 1, std::ssize(given) - 1)];
    if (std::max(std::abs(given[x] - before), std::abs(given[x] - after)) <= limit) continue;
    const float median = median_near(given, x, 2, window);
    if (std::abs(given[x] - median) > limit) line[x] = median;
  }
}

/// Returns how far each column of a mean projection stands out from its neighbours, or 0 if it does
/// not. The slope is taken off first, since a median cannot see a stripe on a slope.
Line narrow_stripes(const Line& mean) {
  constexpr Index reach = 6;
  Line steps(mean.size() - 1);
  for (std::size_t x = 0; x < steps.size(); ++x) steps[x] = mean[x + 1] - mean[x];
  Line level(mean.size());
  Line window;
  for (Index x = 0; x < std::ssize(steps); ++x)
    level[x + 1] = level[x] + steps[x] - median_near(steps, x, reach, window);
  const float limit = 3 * noise_of(level);
  Line stripes(mean.size());
  for (Index x = 0; x < std::ssize(level); ++x) {
    const float excess = level[x] - median_near(level, x, reach, window);
    if (std::abs(excess) > limit) stripes[x] = excess;
  }
  return stripes;
}

}  // namespace

void remove_blemishes(SeamRows& seams) {
  for (Index row = 0; row < seams.rows; ++row) {
    Line mean(seams.columns);
    for (Index frame = 0; frame < seams.frames(); ++frame) {
      const std::span line(seams.line(row, frame), seams.columns);
      // No line integral is this large, and sums of such values would overflow.
      for (float& value : line) value = std::abs(value) < 1e30F ? value : NAN;
      bridge_holes(line);
      remove_spikes(line);
      for (Index x = 0; x < seams.columns; ++x)
        mean[x] += line[x] / static_cast<float>(seams.frames());
    }
    const Line stripes = narrow_stripes(mean);
    for (Index frame = 0; frame < seams.frames(); ++frame) {
      float* const line = seams.line(row, frame);
      for (Index x = 0; x < seams.columns; ++x) line[x] -= stripes[x];
    }
  }
}

}  // namespace voxmill::tomography::centring

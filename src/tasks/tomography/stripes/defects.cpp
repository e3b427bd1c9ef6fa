#include "tasks/tomography/stripes/defects.h"

#include <array>
#include <cmath>

namespace voxmill::tomography::stripes {
namespace {

constexpr Index farthest_pair = 5;

/// What the columns on both sides say of a column. Pairs cancel a slope, and two may be wrong.
double value_by_neighbours(const Profile& sector, Index x) {
  const auto pair = [&](Index apart) { return (sector[x - apart] + sector[x + apart]) / 2; };
  const double low = std::max(std::min(pair(1), pair(2)), std::min(pair(3), pair(4)));
  const double high = std::min(std::max(pair(1), pair(2)), std::max(pair(3), pair(4)));
  return std::clamp(pair(farthest_pair), std::min(low, high), std::max(low, high));
}

/// Fits a line to the column against its neighbours. It returns the gain 1 unless a change of gain
/// explains most of their differences, which the detail of a sample does not.
Response fit_response(const std::vector<Profile>& sectors, Index x) {
  const auto count = static_cast<double>(sectors.size());
  std::array<double, 2> sums{};
  std::array<double, 3> products{};
  for (const Profile& sector : sectors) {
    const double level = value_by_neighbours(sector, x);
    const double error = sector[x] - level;
    sums = {sums[0] + level, sums[1] + error};
    products = {products[0] + level * level, products[1] + level * error,
                products[2] + error * error};
  }
  const double levels = products[0] - sums[0] * sums[0] / count;
  const double both = products[1] - sums[0] * sums[1] / count;
  const double errors = products[2] - sums[1] * sums[1] / count;
  // Where only noise changes, the errors are as large as the changes and oppose them.
  const bool is_sure = levels > 1e-9 * products[0] && both * both > 0.6 * levels * errors &&
                       errors - both * both / levels < levels / 100;
  return {x, sums[0] / count, is_sure ? 1 + both / levels : 1};
}

}  // namespace

std::vector<Range> find_defects(const ColumnMeans& means) {
  constexpr Index reach = 10;
  const Index width = std::ssize(means.values);
  const Profile values = running_median(means.values, reach);
  const Profile changes = running_median(means.changes, reach);
  const Profile jitter = running_median(means.jitter, reach);
  return runs_where(width, [&](Index x) {
    const Index left = std::max<Index>(x - reach - 1, 0);
    const Index right = std::min(x + reach + 1, width - 1);
    // Noise has second differences of 1.7 times its first ones, and a moving sample has less.
    const bool has_noise =
        jitter[left] > 1.2 * changes[left] && jitter[right] > 1.2 * changes[right];
    if (!has_noise) return false;
    if (means.jitter[x] < std::min(jitter[left], jitter[right]) / 5) return true;
    // Fewer photons pass a dense wall, and so it is noisier by right.
    const double denser = std::max(means.values[x] - std::max(values[left], values[right]), 0.0);
    return means.jitter[x] > 1.2 * means.changes[x] &&
           means.jitter[x] > 2.5 * std::max(jitter[left], jitter[right]) * std::exp(denser / 2);
  });
}

std::vector<Response> find_responses(const std::vector<Profile>& sectors) {
  std::vector<Response> responses;
  for (Index x = farthest_pair; x + farthest_pair < std::ssize(sectors[0]); ++x) {
    const Response response = fit_response(sectors, x);
    if (std::abs(response.gain - 1) > 0.005) responses.push_back(response);
  }
  // Several in a row are a small object that circles close to the axis.
  std::vector<Response> apart;
  for (std::size_t first = 0, last = 0; first < responses.size(); first = ++last) {
    while (last + 1 < responses.size() && responses[last + 1].column <= responses[last].column + 2)
      ++last;
    if (last - first >= 3) continue;
    for (std::size_t k = first; k <= last; ++k) apart.push_back(responses[k]);
  }
  return apart;
}

}  // namespace voxmill::tomography::stripes

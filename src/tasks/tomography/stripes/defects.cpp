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

struct ColumnFit {
  Response response;
  double stray = 0;   ///< How far the column strays from its neighbours, once its gain is restored.
  double change = 0;  ///< The gain that fits best, less 1, however badly it fits.
};

/// Fits a line to the column against its neighbours. The gain is 1 unless another explains most of
/// their differences, which the detail of a sample does not.
ColumnFit fit_column(const std::vector<Profile>& sectors, Index x) {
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
  ColumnFit fit{{x, (sums[0] + sums[1]) / count}, std::sqrt(std::max(errors, 0.0))};
  if (!(levels > 1e-9 * products[0])) return fit;
  // Where only noise changes, the errors are as large as the changes and oppose them. A column that
  // shows less than half of the contrast is not worth amplifying.
  const double change = fit.change = both / levels;
  const double left = errors - both * change;
  if (left < 0.4 * errors && left < levels / 100 && std::abs(change) > 0.005 && change > -0.5) {
    fit.response.gain = 1 + change;
    fit.stray = std::sqrt(std::max(left, 0.0));
  }
  return fit;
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

UnsteadyColumns find_unsteady_columns(const std::vector<Profile>& sectors,
                                      std::optional<double> centre) {
  std::vector<Response> responses;
  Profile strays;
  Profile changes;
  for (Index x = farthest_pair; x + farthest_pair < std::ssize(sectors[0]); ++x) {
    const ColumnFit fit = fit_column(sectors, x);
    responses.push_back(fit.response);
    strays.push_back(fit.stray);
    changes.push_back(fit.change);
  }
  const Index count = std::ssize(strays);
  // Where there is little noise, as after phase retrieval, the sample's curvature passes for a
  // gain. The columns around then have it too.
  const Profile common = running_median(changes, 4);
  for (Index i = 0; i < count; ++i) {
    if (std::abs(changes[i] - common[i]) < std::abs(changes[i]) / 2) responses[i].gain = 1;
  }
  const Profile usual = running_median(strays, 3);
  const auto strays_far = [&](Index i) {
    const double around =
        std::max(usual[std::max<Index>(i - 4, 0)], usual[std::min(i + 4, count - 1)]);
    return around > 0 && strays[i] > 4 * around;
  };
  const auto is_unsteady = [&](Index i) { return responses[i].gain != 1 || strays_far(i); };
  UnsteadyColumns unsteady;
  const std::vector<Range> runs = runs_where(count, is_unsteady);
  for (const Range run : runs) {
    const auto mirrors = [&](Range other) {
      const auto ends = static_cast<double>(run.begin + run.end + other.begin + other.end - 2);
      return centre && std::abs(ends / 2 + 2 * farthest_pair - 2 * *centre) <= 2.5;
    };
    if (std::ranges::any_of(runs, mirrors)) continue;
    if (run.size() > 3) continue;  // This is a small object that circles close to the axis.
    for (Index i = run.begin; i < run.end; ++i) {
      const Index x = responses[i].column;
      std::vector<Range>& lost = unsteady.beyond_repair;
      if (!strays_far(i)) {
        unsteady.of_other_gain.push_back(responses[i]);
      } else if (!lost.empty() && lost.back().end == x) {
        ++lost.back().end;
      } else {
        lost.push_back({x, x + 1});
      }
    }
  }
  return unsteady;
}

}  // namespace voxmill::tomography::stripes

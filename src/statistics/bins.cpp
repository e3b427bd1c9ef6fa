#include "statistics/bins.h"

#include "base/error.h"

namespace voxmill {
namespace {

/// NumPy's linspace, to the last bit.
std::vector<double> evenly(double low, double high, Index bins) {
  const auto count = static_cast<double>(bins);
  const double step = (high - low) / count;
  std::vector<double> edges(bins + 1, high);
  for (Index i = 0; i < bins; ++i) {
    const double share = static_cast<double>(i) / count;
    edges[i] = std::isfinite(step) ? static_cast<double>(i) * step + low
                                   : low * (1 - share) + high * share;
  }
  return edges;
}

}  // namespace

void check_histogram(const HistogramOptions& options) {
  constexpr Index most_bins = Index{1} << 24;
  if (options.bins < 1 || options.bins > most_bins) {
    fail(ErrorKind::invalid_argument, "bins must be from 1 to {}, not {}.", most_bins,
         options.bins);
  }
  if (options.spacing != "linear" && options.spacing != "log" && options.spacing != "asinh") {
    fail(ErrorKind::invalid_argument, "the spacing must be linear, log or asinh, not '{}'.",
         options.spacing);
  }
  if (!options.range) return;
  const auto [low, high] = *options.range;
  if (!std::isfinite(low) || !std::isfinite(high) || low > high) {
    fail(ErrorKind::invalid_argument,
         "the range must be finite, the lower end first; not {} and {}.", low, high);
  }
  if (options.spacing == "log" && low <= 0) {
    fail(ErrorKind::invalid_argument,
         "log spacing needs a positive range, not one from {}. Spacing asinh takes any.", low);
  }
}

Bins::Bins(const HistogramOptions& options, double least, double greatest) {
  const bool log = options.spacing == "log";
  auto [low, high] = options.range.value_or(std::pair(least, greatest));
  if (std::isnan(low)) std::tie(low, high) = log ? std::pair(1, 10) : std::pair(0, 1);
  if (log && low <= 0) {
    fail(ErrorKind::mismatch,
         "log spacing needs a positive range, but the least value is {}. Pass `range=`, or use "
         "spacing asinh.",
         low);
  }
  if (low == high) {
    high += 0.5;
    low = log && low <= 0.5 ? low / 2 : low - 0.5;
  }
  std::vector<double>& edges = binning_.edges;
  binning_.even = options.spacing == "linear";
  if (binning_.even) {
    edges = evenly(low, high, options.bins);
  } else {
    edges = log ? evenly(std::log10(low), std::log10(high), options.bins)
                : evenly(std::asinh(low), std::asinh(high), options.bins);
    for (double& edge : edges) edge = log ? std::pow(10.0, edge) : std::sinh(edge);
  }
  edges.front() = low;
  for (std::size_t i = 1; i < edges.size(); ++i)
    edges[i] = std::clamp(edges[i], edges[i - 1], high);
  high_ = high;
  edges.back() = std::nextafter(high, std::numeric_limits<double>::infinity());
}

Histogram Bins::histogram(const std::vector<Index>& counters) const {
  Histogram result{{counters.begin() + 1, counters.end() - 2},
                   binning_.edges,
                   counters.front(),
                   counters.end()[-2]};
  result.edges.back() = high_;
  return result;
}

}  // namespace voxmill

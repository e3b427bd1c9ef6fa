#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace voxmill {

struct HistogramOptions {
  std::int64_t bins = 256;
  /// By default the range is from the least to the greatest finite value.
  std::optional<std::pair<double, double>> range;
  /// The edges are evenly spaced in x ("linear"), in log(x) ("log") or in asinh(x) ("asinh").
  std::string spacing = "linear";
};

/// Bin i counts edges[i] <= x < edges[i + 1]; the last one includes its right edge.
struct Histogram {
  std::vector<std::int64_t> counts;
  std::vector<double> edges;
  std::int64_t below = 0;
  std::int64_t above = 0;
};

struct StatisticsOptions {
  std::vector<double> quantiles;  ///< Each lies between 0 and 1.
  std::optional<HistogramOptions> histogram;
  bool per_channel = false;  ///< Whether to fill `channels` too.
  /// Whether to save the quantiles, and the usual ones, in the Zarr image or array that the volume
  /// is. It must be level 0, with no steps.
  bool store = false;
};

/// All figures but the counts describe the finite values, and are NaN if there are none.
struct Statistics {
  std::int64_t count = 0;  ///< Voxels that are not NaN.
  std::int64_t nan = 0;
  std::int64_t infinite = 0;
  double min = std::numeric_limits<double>::quiet_NaN();
  double max = std::numeric_limits<double>::quiet_NaN();
  double mean = std::numeric_limits<double>::quiet_NaN();
  double std = std::numeric_limits<double>::quiet_NaN();  ///< The population's deviation.
  std::map<double, double> quantiles;  ///< Exact, and interpolated as NumPy's are.
  std::optional<Histogram> histogram;
  std::vector<Statistics> channels;  ///< Their histograms have the edges of the pooled one.
};

}  // namespace voxmill

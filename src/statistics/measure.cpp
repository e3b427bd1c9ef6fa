#include "statistics/measure.h"

#include "base/error.h"
#include "engine/planner.h"
#include "statistics/surveys.h"
#include "statistics/wide.h"

namespace voxmill {
namespace {

constexpr double unknown = std::numeric_limits<double>::quiet_NaN();

std::pair<double, double> measure_extremes(const Surveyor& surveyor) {
  const Extremes all = survey_extremes(surveyor);
  if (all.empty()) return {unknown, unknown};
  const DType dtype = surveyor.volume.info().dtype;
  return {value_of_key(dtype, all.least), value_of_key(dtype, all.greatest)};
}

/// Refuses, before any of it is allocated, results that the budget has no room for.
void reserve_results(const Surveyor& surveyor, const StatisticsOptions& options, Index channels) {
  Context& context = surveyor.context;
  // The command's cap must also cover the text that it prints.
  const Index per_bin = context.options().whole_process ? 160 : 16;
  const Index bins = options.histogram ? options.histogram->bins : 0;
  const Index results =
      (channels + 1) * (per_bin * (bins + std::ssize(options.quantiles)) + 2 * kibibyte);
  context.reserve(results + 40 * bins + (channels > 0 ? 5 * mebibyte : 0));
  const Index least = context.baseline() + 32 * bins + 8 * mebibyte;
  if (results > 4 * mebibyte && least > context.memory())
    refuse_budget(context, least, "so many bins", phrase("Or ask for fewer with `bins=`."));
}

/// A volume without a channel axis counts as one channel.
std::vector<Surveyor> channels_of(const Surveyor& surveyor) {
  const Info& info = surveyor.volume.info();
  std::vector<Surveyor> channels;
  for (Index c = 0; c < info.shape[axis_c]; ++c) {
    channels.push_back(
        {channel_of(surveyor.volume, c), surveyor.context, surveyor.name, surveyor.spread, c});
  }
  return channels;
}

/// The channels' counts add up to the pooled ones, so each voxel is read once. Those of the first
/// few channels are kept for their histograms, and the others are counted again.
Statistics measure_narrow(const Surveyor& surveyor, const StatisticsOptions& options,
                          bool per_channel) {
  ValueCounts pooled =
      per_channel ? ValueCounts(surveyor.volume.info().dtype) : survey_values(surveyor);
  const std::vector<Surveyor> channels =
      per_channel ? channels_of(surveyor) : std::vector<Surveyor>();
  constexpr std::size_t most_kept = 8;
  std::vector<ValueCounts> kept;
  std::vector<Statistics> parts;
  for (const Surveyor& channel : channels) {
    ValueCounts counts = survey_values(channel);
    pooled.add(counts);
    parts.push_back(counts.statistics(options.quantiles));
    if (kept.size() < most_kept) kept.push_back(std::move(counts));
  }
  Statistics result = pooled.statistics(options.quantiles);
  if (options.histogram) {
    const Bins bins(*options.histogram, result.min, result.max);
    result.histogram = bins.histogram(pooled.bin(bins.binning()));
    for (std::size_t c = 0; c < parts.size(); ++c) {
      parts[c].histogram = bins.histogram(
          (c < kept.size() ? kept[c] : survey_values(channels[c])).bin(bins.binning()));
    }
  }
  result.channels = std::move(parts);
  return result;
}

Statistics measure_wide(const Surveyor& surveyor, const StatisticsOptions& options,
                        bool per_channel) {
  Statistics result = wide_statistics(surveyor, options.quantiles);
  const std::vector<Surveyor> channels =
      per_channel ? channels_of(surveyor) : std::vector<Surveyor>{surveyor};
  for (std::size_t c = 0; per_channel && c < channels.size(); ++c) {
    result.channels.push_back(wide_statistics(channels[c], options.quantiles));
  }
  if (!options.histogram) return result;
  const Bins bins(*options.histogram, result.min, result.max);
  std::vector<Index> pooled(bins.binning().counters());
  for (std::size_t c = 0; c < channels.size(); ++c) {
    const std::vector<Index> counts =
        survey_bins(channels[c], *options.histogram, result.min, result.max);
    if (per_channel) result.channels[c].histogram = bins.histogram(counts);
    std::ranges::transform(pooled, counts, pooled.begin(), std::plus());
  }
  result.histogram = bins.histogram(pooled);
  return result;
}

}  // namespace

void check_quantiles(const std::vector<double>& quantiles) {
  for (const double q : quantiles) {
    if (!(q >= 0 && q <= 1))
      fail(ErrorKind::invalid_argument, "a quantile must be from 0 to 1, not {}.", q);
  }
}

Statistics measure(const Surveyor& surveyor, const StatisticsOptions& options) {
  const Info& info = surveyor.volume.info();
  check_quantiles(options.quantiles);
  if (options.histogram) check_histogram(*options.histogram);
  require_real(info.dtype);
  const bool per_channel = options.per_channel && info.shape[axis_c] != 1;
  reserve_results(surveyor, options, per_channel ? info.shape[axis_c] : 0);
  Statistics result =
      (is_narrow(info.dtype) ? measure_narrow : measure_wide)(surveyor, options, per_channel);
  if (options.per_channel && !per_channel) result.channels = std::vector{result};
  return result;
}

std::vector<double> measure_quantiles(const Surveyor& surveyor,
                                      const std::vector<double>& quantiles) {
  require_real(surveyor.volume.info().dtype);
  std::map<double, double> found;
  if (std::ranges::all_of(quantiles, [](double q) { return q == 0 || q == 1; })) {
    std::tie(found[0], found[1]) = measure_extremes(surveyor);
  } else {
    found = measure(surveyor, {quantiles}).quantiles;
  }
  std::vector<double> values = quantiles;
  for (double& value : values) value = found.at(value);
  return values;
}

Histogram measure_histogram(const Surveyor& surveyor, const HistogramOptions& options) {
  check_histogram(options);
  const DType dtype = surveyor.volume.info().dtype;
  require_real(dtype);
  reserve_results(surveyor, {.histogram = options}, 0);
  if (is_narrow(dtype))
    return measure_narrow(surveyor, {.histogram = options}, false).histogram.value_or(Histogram{});
  const auto [least, greatest] = options.range ? *options.range : measure_extremes(surveyor);
  const Bins bins(options, least, greatest);
  return bins.histogram(survey_bins(surveyor, options, least, greatest));
}

}  // namespace voxmill

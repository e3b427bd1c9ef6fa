#include "statistics/limits.h"

#include "formats/ome_zarr/quantile_stamp.h"
#include "statistics/measure.h"

namespace voxmill {
namespace {

Remark remark_on_equal_limits(NumberPair quantiles, double value) {
  // Only a constant volume has equal extremes, and it loses no contrast.
  const bool is_constant = quantiles == NumberPair(0, 1);
  Remark remark = make_note(
      "equal_limits",
      "the quantiles {} and {} are both {}, so every voxel becomes 0. {} `limits=LO,HI`.",
      quantiles.first, quantiles.second, value,
      is_constant ? "To keep a constant, pass" : "Choose them farther apart, as 0,1, or pass");
  remark.is_warning = !is_constant;
  return remark;
}

NumberPair stored_or_measured(const Volume::State& volume, NumberPair quantiles,
                              const RunOptions& run) {
  const auto [low, high] = quantiles;
  const Origin& origin = *volume.origin;
  const bool were_stored = volume.chain.is_as_stored() && find_quantile(origin.quantiles, low) &&
                           find_quantile(origin.quantiles, high);
  if (were_stored) {
    const Quantiles stored = current_quantiles(origin.zarr_folder);
    const auto first = find_quantile(stored, low);
    const auto second = find_quantile(stored, high);
    if (first && second && first <= second) return {*first, *second};
  }
  if (run.part) {
    fail(ErrorKind::mismatch,
         "{}: each part would read all of it for its quantiles. Store them with `stats store`, or "
         "pass `limits=`.",
         volume.name());
  }
  Context context(run);
  if (were_stored) {
    context.note("stale_quantiles",
                 "the stored quantiles are not those of these voxels, which are read once more to "
                 "find them. To renew them, run `stats store`.");
  } else if (!volume.name().empty()) {
    context.note("no_stored_quantiles",
                 "no quantiles {} and {} are stored for these voxels, so they are read once more "
                 "to find them.",
                 low, high);
  }
  const auto values = naming(volume.name(), [&] {
    return measure_quantiles({volume.chain, context, volume.name()}, {low, high});
  });
  return {values[0], values[1]};
}

}  // namespace

NumberPair find_limits(const Volume& volume, NumberPair quantiles, const RunOptions& run) {
  const auto [low, high] = quantiles;
  check_quantiles({low, high});
  if (low > high)
    fail(ErrorKind::invalid_argument, "the lower quantile must come first; not {} and {}.", low,
         high);
  const NumberPair limits = stored_or_measured(Volume::State::of(volume), quantiles, run);
  if (std::isnan(limits.first)) return {0, 0};
  if (limits.first == limits.second && run.note)
    run.note(remark_on_equal_limits(quantiles, limits.first));
  return limits;
}

LimitsFinder measuring_limits(const RunOptions& run) {
  return [&run](const Volume& volume, NumberPair quantiles) {
    const auto [low, high] = find_limits(volume, quantiles, run);
    if (run.note && low < high)
      run.note(make_note("limits_found", "normalising as with `limits={},{}`.", low, high));
    return NumberPair(low, high);
  };
}

}  // namespace voxmill

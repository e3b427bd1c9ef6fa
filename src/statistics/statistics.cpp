#include "base/error.h"
#include "formats/ome_zarr/quantile_stamp.h"
#include "statistics/measure.h"
#include "statistics/surveys.h"
#include "store/zip.h"
#include "volume/state.h"
#include "zarr/node.h"

namespace voxmill {
namespace {

zarr::Node node_to_store_in(const Volume::State& state) {
  const Path& folder = state.origin->zarr_folder;
  if (folder.empty() || !state.chain.is_as_stored()) {
    fail(ErrorKind::mismatch,
         "quantiles can be stored only for a Zarr array or level 0 of an OME-Zarr image, with no "
         "steps.");
  }
  require_folder(folder);
  auto node = zarr::read_node(*open_folder_store(folder), "");
  if (!node) fail(ErrorKind::not_found, "its metadata is gone.");
  return std::move(*node);
}

}  // namespace

Statistics Volume::statistics(const StatisticsOptions& options, const RunOptions& run) const {
  return spread_statistics(*this, options, {}, run);
}

std::string answer_part(const Volume& volume, std::string_view question, const RunOptions& run) {
  const Volume::State& state = Volume::State::of(volume);
  const Part part = run.part.value_or(Part{});
  if (part.index < 0 || part.index >= part.count)
    fail(ErrorKind::invalid_argument, "there is no part {} of {}.", part.index, part.count);
  Context context(run);
  return naming(state.name(), [&] {
    return answer_survey({state.chain, context, state.name()}, question, part);
  });
}

Statistics spread_statistics(const Volume& volume, const StatisticsOptions& options,
                             const Spread& spread, const RunOptions& run) {
  const Volume::State& state = Volume::State::of(volume);
  Context context(run);
  const Surveyor surveyor{state.chain, context, state.name(), spread};
  return naming(surveyor.name, [&] {
    if (!options.store) return measure(surveyor, options);
    // Those that are stored are measured again, so that none is left from other voxels.
    StatisticsOptions more = options;
    const zarr::Node before = node_to_store_in(state);
    for (const double q : usual_quantiles_and(read_quantiles(before.attributes)))
      more.quantiles.push_back(q);
    // The stamp comes first, so that an edit during the measurement leaves it stale.
    Json stamp =
        make_quantile_stamp(described_array(open_folder_store(state.origin->zarr_folder), before));
    Statistics result = measure(surveyor, more);
    zarr::Node node = node_to_store_in(state);
    write_stamped_quantiles(node.attributes, result.quantiles, std::move(stamp));
    zarr::update_node(state.origin->zarr_folder, std::move(node), {});
    const auto unasked = [&](const auto& entry) {
      return std::ranges::count(options.quantiles, entry.first) == 0;
    };
    std::erase_if(result.quantiles, unasked);
    for (Statistics& channel : result.channels) std::erase_if(channel.quantiles, unasked);
    return result;
  });
}

Histogram Volume::histogram(const HistogramOptions& options, const RunOptions& run) const {
  Context context(run);
  return naming(state_->name(), [&] {
    return measure_histogram({state_->chain, context, state_->name()}, options);
  });
}

}  // namespace voxmill

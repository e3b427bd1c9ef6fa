#include "statistics/stored_quantiles.h"

#include "formats/ome_zarr/collection.h"
#include "formats/ome_zarr/quantile_stamp.h"
#include "formats/open.h"
#include "statistics/measure.h"
#include "store/zip.h"

namespace voxmill {
namespace {

double window_end(const Json& channel, std::string_view key) {
  const Json& end = channel["window"][key];
  return end.is_number() ? end.real(key) : std::numeric_limits<double>::quiet_NaN();
}

/// A window that someone has chosen stays, as long as its range holds the voxels.
void renew_windows(zarr::Node& group, const Quantiles& old,
                   const std::vector<DisplayWindow>& windows) {
  const Json& omero = ome_attributes(std::as_const(group))["omero"];
  if (omero["channels"].items().size() != windows.size()) return;
  const bool were_measured = windows_go_with(omero, old);
  for (std::size_t c = 0; c < windows.size(); ++c) {
    Json& channel = ome_attributes(group).member("omero").member("channels").element(c);
    const auto& [least, greatest, start, end] = windows[c];
    if (!were_measured && least >= window_end(channel, "min") &&
        greatest <= window_end(channel, "max"))
      continue;
    channel.member("window") =
        Json::Object{{"min", least}, {"max", greatest}, {"start", start}, {"end", end}};
  }
}

}  // namespace

bool windows_go_with(const Json& omero, const Quantiles& quantiles) {
  if (!quantiles.contains(0) || !quantiles.contains(1)) return false;
  double least = std::numeric_limits<double>::infinity();
  double greatest = -least;
  for (const Json& channel : omero["channels"].items()) {
    least = std::min(least, window_end(channel, "min"));
    greatest = std::max(greatest, window_end(channel, "max"));
  }
  // The window of a constant is widened by 1.
  return least == quantiles.at(0) && (greatest == quantiles.at(1) || greatest == least + 1);
}

void renew_quantiles(const Path& folder, const Quantiles& old, const Gathering* gathered,
                     RunOptions run) {
  run.part.reset();
  Context context(std::move(run));
  const StorePtr store = open_folder_store(folder);
  const auto read_group = [&] {
    auto group = zarr::read_node(*store, "");
    if (!group) fail(ErrorKind::not_found, "{}: its metadata is gone.", folder.native());
    return std::move(*group);
  };
  // The stamp comes first, so that an edit during the measurement leaves it stale.
  const zarr::Node before = read_group();
  Json stamp = make_quantile_stamp(described_array(store, before));
  const Surveyor surveyor{open_input(folder, {}).volume, context, folder.native()};
  const Info& info = surveyor.volume.info();
  std::optional<Gathering> own;
  if (gathered == nullptr &&
      (is_narrow(info.dtype) || windows_go_with(ome_attributes(before)["omero"], old))) {
    gathered = &own.emplace(info, context);
    const std::vector<SinkPtr>& sinks = gathered->sinks();
    if (!sinks.empty()) surveyor.pass(watched(sinks[0], {sinks.begin() + 1, sinks.end()}));
  }
  Quantiles found = gathered != nullptr ? gathered->quantiles(old) : Quantiles();
  if (found.empty() && !old.empty())
    found = measure(surveyor, {.quantiles = usual_quantiles_and(old)}).quantiles;

  zarr::Node group = read_group();
  if (gathered != nullptr) renew_windows(group, old, gathered->windows(found));
  write_stamped_quantiles(group.attributes, found, std::move(stamp));
  zarr::update_node(folder, std::move(group), {});
}

void renew_stale_quantiles(const Path& path, const PyramidOptions& options, const RunOptions& run) {
  // A region is rebuilt so as not to read all of level 0.
  if (options.dry_run || !options.region.empty() || (run.part && run.part->index < run.part->count))
    return;
  std::vector<Path> folders{without_trailing_slash(path)};
  if (const auto collection = find_collection(folders[0])) {
    folders.clear();
    for (const Collection::Member& image : collection->images)
      folders.push_back(collection->path / image.key);
  }
  for (const Path& folder : folders) {
    const StorePtr store = open_folder_store(folder);
    const auto group = zarr::read_node(*store, "");
    if (group && has_stale_quantiles(store, *group))
      renew_quantiles(folder, read_quantiles(group->attributes), nullptr, run);
  }
}

}  // namespace voxmill

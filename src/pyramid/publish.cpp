#include "pyramid/publish.h"

#include "base/bytes.h"
#include "base/error.h"

namespace voxmill {
namespace {

/// Returns the image's group, listing the levels that are kept and then those of `levels`.
zarr::Node with_levels(const RevisedImage& revised, const std::vector<RevisedLevel>& levels) {
  zarr::Node group = revised.image.node;
  const std::size_t kept = revised.revision.kept;
  Json& multiscale = ome_attributes(group).member("multiscales").element(0);
  Json::Array datasets = multiscale["datasets"].items();
  datasets.resize(kept + levels.size());
  for (std::size_t i = 0; i < levels.size(); ++i) {
    const Json entry = dataset_json(levels[i].dataset);
    for (const auto& [key, value] : entry.object("")) datasets[kept + i].member(key) = value;
  }
  multiscale.member("datasets") = std::move(datasets);
  if (!levels.empty()) {
    // Another tool's account of its method is no longer true.
    if (!revised.image.multiscale.is_ours) {
      const Json earlier = std::exchange(multiscale.member("metadata"), pyramid_provenance());
      if (!earlier.is_null()) multiscale.member("metadata").member("earlier") = earlier;
    }
    // voxmill's own account does not hold for kept levels, unless the same method made them.
    Json& about = multiscale.member("metadata");
    const bool same = revised.image.multiscale.is_ours &&
                      revised.image.multiscale.method == revised.revision.method.name();
    if (kept == 1) about.erase("from_level");
    if (kept > 1 && (!same || revised.image.multiscale.from_level >= kept))
      about.member("from_level") = kept - 1;
    multiscale.member("type") = revised.revision.method.name();
  }
  return group;
}

void record_moving_levels(const RevisedImage& revised, const Store& store) {
  std::vector<std::string> paths = revised.revision.dropped;
  bool all_stay_listed =
      paths.empty() && revised.count() <= std::ssize(revised.image.multiscale.datasets);
  for (const RevisedLevel& level : revised.revision.levels) {
    paths.push_back(level.dataset.path);
    all_stay_listed = all_stay_listed && !level.reshaped;
  }
  if (!all_stay_listed) store.put_durably(moving_file, bytes_of(Json::list(paths).dump()));
}

}  // namespace

void read_again(ImageGroup& image) {
  auto node = zarr::read_node(*open_folder_store(image.path), "");
  const auto levels_in = [](const zarr::Node& group) {
    return ome_attributes(group)["multiscales"].dump();
  };
  if (!node || levels_in(*node) != levels_in(image.node)) {
    fail(ErrorKind::mismatch, "{}: its levels were changed during the run. Run the command again.",
         image.path.native());
  }
  image.node = std::move(*node);
}

void publish_levels(const RevisedImage& revised, Staging& staging, std::size_t groups_above) {
  const auto& [image, revision, key] = revised;
  const std::size_t above = groups_above + (key.empty() ? 0 : 1 + std::ranges::count(key, '/'));
  const StorePtr store = open_folder_store(image.path);
  record_moving_levels(revised, *store);
  if (std::ranges::any_of(revision.levels, &RevisedLevel::reshaped)) {
    // The old scales must never describe the new arrays.
    zarr::update_node(image.path, with_levels(revised, {}), {}, above);
  }
  std::vector<std::string> changed;
  for (const RevisedLevel& level : revision.levels) {
    staging.publish(staging.content() / key / level.dataset.path, image.path / level.dataset.path);
    changed.push_back(level.dataset.path);
    for (std::string& group :
         zarr::write_groups_above(*store, level.dataset.path, image.node.format)) {
      sync_tree(image.path / group);
      changed.push_back(std::move(group));
    }
  }
  zarr::update_node(image.path, with_levels(revised, revision.levels), changed, above);
  // Another pyramid in the same group may still list what this one has dropped.
  if (!revision.dropped.empty() && ome_attributes(image.node)["multiscales"].items().size() == 1) {
    for (const std::string& path : revision.dropped) staging.discard(image.path / path);
    if (const auto group = zarr::read_node(*store, ""))
      zarr::update_node(image.path, *group, revision.dropped, above);
  }
  if (store->has(moving_file)) store->remove(moving_file);
}

}  // namespace voxmill

#include "pyramid/rebuild.h"

#include "base/error.h"
#include "engine/work.h"
#include "pyramid/levels.h"
#include "pyramid/revision.h"
#include "store/staging.h"

namespace voxmill {
namespace {

ImageGroup open_image(const Path& path) {
  if (!is_present(path)) fail(ErrorKind::not_found, "there is no such file or folder.");
  auto node = is_folder(path) ? zarr::read_node(*open_folder_store(path), "") : std::nullopt;
  if (!node || node->is_array) {
    fail(ErrorKind::unsupported,
         "this is {}, and only an OME-Zarr image has levels. Make one with voxmill convert.",
         node ? "a plain Zarr array" : "not Zarr");
  }
  return find_image(path, std::move(*node));
}

/// One pass, unless a codec changes values: a level comes from the one before as that is stored.
std::vector<Pass> make_passes(const Revision& revision, const StorePtr& staged,
                              std::string& summary) {
  std::vector<Pass> passes;
  std::optional<zarr::Array> source = revision.base;
  for (const RevisedLevel& level : revision.levels) {
    if (source) {
      Info info = revision.info;
      info.shape = permute(source->shape, revision.order);
      passes.push_back({Chain(permuted(zarr::make_source(*source), revision.order), info),
                        {{info.shape}},
                        revision.method,
                        "writing"});
    }
    zarr::Array array = zarr::parse_array(staged, level.dataset.path, level.node);
    summary += labelled_line(
        "level " + level.dataset.path,
        fmt::format("{}, {}", revision.info.format(level.shape), array.describe_storage()));
    source = array.codecs.lossy() ? std::optional(array) : std::nullopt;
    passes.back().levels.push_back(
        {level.shape, level.factors, permuted(zarr::make_sink(std::move(array)), revision.order)});
  }
  return passes;
}

/// The group with its first `kept` levels, and then those of `levels`.
zarr::Node with_levels(zarr::Node group, std::size_t kept, const std::vector<RevisedLevel>& levels,
                       BlockMethod method) {
  Json& multiscale = ome_attributes(group).member("multiscales").element(0);
  Json::Array datasets = multiscale["datasets"].items();
  datasets.resize(kept + levels.size());
  for (std::size_t i = 0; i < levels.size(); ++i) {
    const Json entry = dataset_json(levels[i].dataset);
    for (const auto& [key, value] : entry.object("")) datasets[kept + i].member(key) = value;
  }
  multiscale.member("datasets") = std::move(datasets);
  if (!levels.empty()) {
    multiscale.member("type") = method_name(method);
    // Another tool's account of its method is no longer true.
    if (multiscale["metadata"]["method"] != pyramid_provenance()["method"]) {
      multiscale.member("metadata") = pyramid_provenance();
    }
  }
  return group;
}

void publish(const ImageGroup& image, const Revision& revision, std::size_t kept,
             Staging& staging) {
  const StorePtr store = open_folder_store(image.path);
  if (std::ranges::any_of(revision.levels, &RevisedLevel::reshaped)) {
    // The old scales must never describe the new arrays.
    zarr::update_node(image.path, with_levels(image.node, kept, {}, revision.method), {});
  }
  std::vector<std::string> changed;
  for (const RevisedLevel& level : revision.levels) {
    staging.publish(staging.content() / level.dataset.path, image.path / level.dataset.path);
    changed.push_back(level.dataset.path);
  }
  zarr::update_node(image.path, with_levels(image.node, kept, revision.levels, revision.method),
                    changed);
  // Another pyramid in the same group may still list what this one has dropped.
  if (revision.dropped.empty() || ome_attributes(image.node)["multiscales"].items().size() > 1)
    return;
  for (const std::string& path : revision.dropped) staging.discard(image.path / path);
  if (const auto group = zarr::read_node(*store, ""))
    zarr::update_node(image.path, *group, revision.dropped);
}

}  // namespace

Report rebuild_pyramid(const Path& path, const PyramidOptions& options, Context& context) {
  const Path clean = without_trailing_slash(path);
  const ImageGroup image = naming(clean.native(), [&] { return open_image(clean); });
  for (const std::string& note : image.notes) context.note(note);
  const Revision revision = naming(clean.native(), [&] { return revise(image, options, context); });
  const Path folder = image.path / revision_folder;
  std::string summary = labelled_line("method", method_name(revision.method));
  Work work(make_passes(revision, open_folder_store(Staging::content_of(folder)), summary), context,
            clean.native());

  const std::size_t kept = options.from_level + 1;
  const Index before = std::ssize(image.multiscale.datasets);
  const auto after = static_cast<Index>(kept + revision.levels.size());
  if (after < before)
    context.note(fmt::format("the image goes from {} levels to {}.", before, after));
  if (revision.levels.empty() && after == before) {
    if (!options.levels)
      context.note(
          "the image is small enough to need no further level. To add some, pass --levels.");
    return work.report(summary);
  }
  if (after != before && is_folder(image.path / "labels")) {
    context.note(
        "the labels keep the levels that they have. Each is an image that can be given more.");
  }
  if (options.dry_run) return work.report(summary);

  Staging staging(folder, Json::Object{{"task", "pyramid"}, {"levels", after}});
  work.run();
  if (!revision.levels.empty()) work.sync(staging.content());
  publish(image, revision, kept, staging);
  return work.report(summary);
}

}  // namespace voxmill

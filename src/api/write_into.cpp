#include "api/state.h"
#include "api/target.h"
#include "engine/work.h"
#include "formats/open.h"
#include "formats/zarr_image.h"
#include "store/guard.h"
#include "store/staging.h"
#include "store/zip.h"
#include "zarr/array.h"
#include "zarr/contents.h"

namespace voxmill {
namespace {

/// By the array's own axes where they are the volume's, and otherwise by their order.
Order order_for(const Path& path, const Info& info) {
  std::vector<Dimension> dimensions = open_input(path, {}).stored.dimensions;
  const std::string letters = info.letters();
  if (dimensions.size() != letters.size()) {
    fail(ErrorKind::mismatch, "the array has {}, but the volume has the axes {}.",
         counted(std::ssize(dimensions), "dimension"), letters);
  }
  const auto is_known = [&](const Dimension& d) {
    return letters.find(d.letter) != std::string::npos;
  };
  if (!std::ranges::all_of(dimensions, is_known)) {
    for (std::size_t i = 0; i < letters.size(); ++i) dimensions[i].letter = letters[i];
  }
  return canonical_order(dimensions);
}

/// The image that lists the array as a level, and the level's number.
std::optional<std::pair<zarr::Ancestor, std::size_t>> image_above(const Path& path) {
  for (zarr::Ancestor& above : zarr::ancestors_of(path, 4)) {
    const Json::Array& pyramids = ome_attributes(std::as_const(above.node))["multiscales"].items();
    if (pyramids.empty()) continue;
    const Json::Array& levels = pyramids[0]["datasets"].items();
    for (std::size_t k = 0; k < levels.size(); ++k) {
      if (levels[k]["path"] == Json(above.key)) return std::pair(std::move(above), k);
    }
  }
  return std::nullopt;
}

void forget_quantiles(const Path& folder) {
  zarr::Node node = zarr::read_node(*open_folder_store(folder), "").value_or(zarr::Node{});
  if (read_quantiles(node.attributes).empty()) return;
  node.attributes.erase("image_statistics");
  zarr::update_node(folder, std::move(node), {});
}

}  // namespace

Report Volume::write_into(const std::filesystem::path& path, const IntoOptions& options,
                          const RunOptions& run) const {
  Path target = without_trailing_slash(path);
  require_folder(target);
  target = behind_link(target);
  const Path folder = target.native() + ".partial";
  if (run.part) fail(ErrorKind::invalid_argument, "an existing array is not written in parts.");
  Context context(run);
  spare_inputs(folder, state_->origin->files);
  if (!options.dry_run) Staging::restore(folder);
  const auto image = image_above(target);
  const StorePtr store = open_folder_store(target);
  const zarr::Array old = naming(target.native(), [&] {
    if (!is_folder(target)) fail(ErrorKind::not_found, "there is no Zarr array here.");
    return zarr::open_array(store, "");
  });

  Pass pass = naming(target.native(), [&] {
    Chain volume = state_->chain;
    Info info = volume.info();
    zarr::refuse_foreign_files(*store, "");
    const Order order = order_for(target, info);
    const Shape shape = permute(old.shape, order);
    if (old.dtype != info.dtype) {
      fail(ErrorKind::mismatch, "the array is {}, but the volume is {}. Cast it first.",
           dtype_name(old.dtype), dtype_name(info.dtype));
    }
    if (product(shape) == 0) fail(ErrorKind::mismatch, "the array has no voxels.");
    if (shape != info.shape) {
      const bool can = shape[axis_t] == info.shape[axis_t] && shape[axis_c] == info.shape[axis_c];
      if (options.method.empty() || !can) {
        fail(ErrorKind::mismatch, "the array is {}, but the volume is {}. {}", info.format(shape),
             info.format(info.shape),
             can ? "To resample it, pass --method with nearest, linear or cubic."
                 : "Time and channels are not resampled.");
      }
      info.label = info.label || (image && is_label_image(image->first.folder, image->first.node));
      volume = volume.then(make_zoom(info, shape, parse_interpolation(options.method)));
    }
    zarr::Array array = old;
    array.store = open_folder_store(Staging::content_of(folder));
    if (!read_quantiles(array.node.attributes).empty())
      array.node.attributes.erase("image_statistics");
    // Version 2 may leave the separator to be told from the chunks, and there may now be none.
    if (array.node.format == 2 && array.separator == '/')
      array.node.document.member("dimension_separator") = "/";
    return Pass{
        volume, {{shape, ones, permuted(zarr::make_sink(std::move(array)), order)}}, {}, "writing"};
  });
  Work work({std::move(pass)}, context, state_->name().empty() ? target.native() : state_->name());
  if (options.dry_run) return work.report();

  Staging staging(folder,
                  Json::Object{{"task", "write into"}, {"steps", state_->chain.describe_steps()}});
  work.run();
  work.sync(staging.content());
  staging.require_intact();
  if (image && image->second == 0) forget_quantiles(image->first.folder);
  forget_quantiles(target);
  staging.publish(staging.content(), target);
  return work.report();
}

}  // namespace voxmill

#include "pyramid/new_image.h"

#include "base/error.h"
#include "engine/computed/source.h"
#include "formats/ome_zarr/multiscale.h"
#include "formats/ome_zarr/projections.h"
#include "zarr/new_array.h"

namespace voxmill {
namespace {

/// Where planes are computed whole, a pass holds all those of a chunk at once. So large ones get
/// chunks of fewer planes, which are the wider for it.
Shape automatic_chunk(const Chain& volume) {
  if (volume.info().shape[axis_z] == 1) return {1, 1, 1, 512, 512};
  Shape chunk{1, 1, 64, 64, 64};
  if (!volume.source().layout().makes_whole_planes) return chunk;
  const auto plane_bytes = [](const Info& info) { return info.byte_count() / info.shape[axis_z]; };
  // Planes that steps have made much smaller can be gathered beside the computed ones.
  const Index most = most_whole_planes(
      std::max(plane_bytes(volume.info()),
               std::min(plane_bytes(volume.source_info()), 4 * plane_bytes(volume.info()))));
  while (chunk[axis_z] > most) {
    chunk[axis_z] /= 2;
    chunk[chunk[axis_x] > chunk[axis_y] ? axis_y : axis_x] *= 2;
  }
  return chunk;
}

/// Doubles the shard along x, y and z in turn, until it has 256 chunks or would exceed 1 GiB.
Shape automatic_shard(const Info& info, const Shape& chunk) {
  constexpr Index enough_chunks = 256;
  const Shape all = Grid{chunk}.cells(Box::of(info.shape)).shape();
  Index bytes = intersect(Box::of(chunk), Box::of(info.shape)).size() * item_size(info.dtype);
  Shape count = ones;
  for (Shape before{}; std::exchange(before, count) != count;) {
    for (int axis = axis_x; axis >= axis_z; --axis) {
      if (count[axis] < all[axis] && product(count) < enough_chunks && 2 * bytes <= gibibyte) {
        count[axis] *= 2;
        bytes *= 2;
      }
    }
  }
  for (int axis = 0; axis < rank; ++axis) count[axis] *= chunk[axis];
  return count;
}

std::vector<Index> choose_shard(const Info& info, const Info& listed, const Shape& chunk,
                                const WriteSettings& settings) {
  const int format = settings.zarr_format;
  if (!settings.shards)
    return format == 3 ? info.present(automatic_shard(info, chunk)) : std::vector<Index>();
  if (settings.shards->empty()) return {};
  if (format == 2) {
    fail(ErrorKind::invalid_argument,
         "OME-Zarr 0.4 has no shards. Leave them out, or write version 0.5.");
  }
  const Shape shard = listed.spread_all(*settings.shards, "shards", chunk);
  for (const int axis : info.present_axes()) {
    if (shard[axis] % chunk[axis] != 0) {
      fail(ErrorKind::invalid_argument, "a shard of {} is not a whole number of chunks of {}.",
           info.format(shard), info.format(chunk));
    }
  }
  return info.present(shard);
}

/// The lists of chunks and shards that the user gave follow the axes of `listed`.
zarr::ArrayOptions choose_storage(const Chain& volume, const Info& listed,
                                  const WriteSettings& settings) {
  const Info& info = volume.info();
  const Shape chunk = settings.chunks.empty() ? automatic_chunk(volume)
                                              : listed.spread_all(settings.chunks, "chunks", ones);
  zarr::ArrayOptions storage{.format = settings.zarr_format,
                             .dtype = info.dtype,
                             .chunk = info.present(chunk),
                             .shard = choose_shard(info, listed, chunk, settings),
                             .compression = settings.compression,
                             .separator = settings.separator[0],
                             .fill = settings.fill_value};
  for (const char letter : info.letters()) storage.dimension_names.emplace_back(1, letter);
  return storage;
}

void check_image(const Info& info) {
  if (std::ranges::count_if(spatial_axes, [&](int axis) { return info.axes[axis].present; }) < 2) {
    fail(ErrorKind::mismatch, "OME-Zarr needs two spatial axes, but the volume's axes are '{}'.",
         info.letters());
  }
  if (info.label) require_integer_labels(info);
}

void check_paths(const std::vector<std::string>& paths) {
  for (std::size_t k = 0; k < paths.size(); ++k) {
    const std::string& path = paths[k];
    const auto parts = split(path, '/');
    const auto is_plain = [](std::string_view part) {
      return !part.empty() && !part.starts_with('.') && !part.starts_with("__") &&
             !zarr::is_incidental(part) && part.find('\0') == std::string_view::npos &&
             part.find('\\') == std::string_view::npos && valid_utf8(part) == part;
    };
    if (!std::ranges::all_of(parts, is_plain) || parts[0] == "labels")
      fail(ErrorKind::invalid_argument, "'{}' cannot be the path of a level. Use one such as s0.",
           path);
    for (const std::string& other : std::span(paths).first(k)) {
      if ((path + "/").starts_with(other + "/") || other.starts_with(path + "/"))
        fail(ErrorKind::invalid_argument, "the level paths '{}' and '{}' overlap.", other, path);
    }
  }
}

LevelRule choose_rule(const Info& finest, const WriteSettings& settings,
                      const LabelledImage* labelled) {
  if (labelled != nullptr) {
    const LevelRule rule(finest, labelled->levels, Method::choose(finest, settings.method, {}));
    if (!settings.method.empty() && settings.method != rule.method().name()) {
      fail(ErrorKind::mismatch,
           "by {} the labels' levels would not lie on their image's. Leave the method out.",
           settings.method);
    }
    return rule;
  }
  check_paths(settings.paths);
  std::optional<int> count = settings.levels;
  if (!settings.paths.empty()) {
    if (count && *count != std::ssize(settings.paths)) {
      fail(ErrorKind::invalid_argument, "there are to be {}, but the paths are {}.",
           counted(*count, "level"), settings.paths.size());
    }
    count = static_cast<int>(settings.paths.size());
  }
  return {finest, {count, settings.factors, settings.shapes, settings.method}, {}};
}

}  // namespace

void NewImage::write_groups() const {
  for (const auto& [path, attributes] : level_attributes) {
    zarr::Node array = zarr::open_array(store, path).node;
    for (const auto& [key, value] : attributes.object("")) array.attributes.member(key) = value;
    zarr::write_node(*store, path, array);
  }
  for (const std::string& path : paths) zarr::write_groups_above(*store, path, group.format);
  zarr::write_node(*store, "", group);
}

NewImage lay_out_image(const Chain& volume, const StorePtr& store, const WriteSettings& settings,
                       std::string_view name, const Json& history, const Context& context,
                       const LabelledImage* labelled) {
  Info finest = volume.info();
  finest.label = finest.label || settings.label;
  check_image(finest);
  zarr::ArrayOptions storage =
      choose_storage(volume, labelled != nullptr ? labelled->info : finest, settings);
  const LevelRule rule = choose_rule(finest, settings, labelled);
  rule.require_shape(finest, 0);
  const std::vector<std::string>& paths = labelled != nullptr ? labelled->paths : settings.paths;

  NewImage image{.store = store, .levels = {{finest.shape, ones, rule.method()}}};
  const auto next_array = [&](const Info& level) {
    const std::size_t k = image.paths.size();
    storage.shape = level.present(level.shape);
    return zarr::parse_array(store,
                             image.paths.emplace_back(paths.empty() ? fmt::to_string(k) : paths[k]),
                             zarr::make_array_node(storage));
  };
  std::vector<Dimension> dimensions;
  for (const char letter : finest.letters()) dimensions.push_back({letter});
  std::vector<Info> levels{finest};
  PyramidPasses passes(volume, canonical_order(dimensions), next_array(finest));
  while (const auto reduction = rule.next(levels.back(), std::ssize(levels))) {
    levels.push_back(image.levels.emplace_back(*reduction).after(levels.back()));
    passes.add(*reduction, next_array(levels.back()));
  }
  rule.note_missing_levels(std::ssize(levels), context);
  image.passes = std::move(passes.passes);
  image.summary = std::move(passes.summary);

  Json provenance = pyramid_provenance();
  for (const auto& [key, value] : history.object("")) provenance.member(key) = value;
  image.group = make_image_group(settings.ome_version, levels, image.paths, name,
                                 rule.method().name(), provenance);
  if (labelled != nullptr) {
    std::string up = "../../";
    for (Index i = 0; i < std::ranges::count(name, '/'); ++i) up += "../";
    ome_attributes(image.group).member("image-label").member("source").member("image") = up;
  }
  write_angles(image.group.attributes, finest);
  for (const auto& [key, value] : settings.group_attributes)
    (key == "omero" ? ome_attributes(image.group) : image.group.attributes).member(key) = value;
  return image;
}

}  // namespace voxmill

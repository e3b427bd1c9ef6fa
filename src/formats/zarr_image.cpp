#include "formats/zarr_image.h"

#include "base/error.h"
#include "formats/projections.h"
#include "zarr/array.h"

namespace voxmill {
namespace {

std::string describe_storage(const zarr::Array& array) {
  return fmt::format("Zarr v{}, {}", array.node.format, array.describe_storage());
}

/// The array's own names, if each is that of a different axis.
std::vector<Dimension> named_dimensions(const zarr::Array& array) {
  std::vector<Dimension> dimensions;
  for (const std::string& name : array.dimension_names) {
    const char letter = letter_of_name(name);
    if (letter == 0 || std::ranges::count(dimensions, letter, &Dimension::letter) > 0) {
      return std::vector<Dimension>(array.dimensions);
    }
    dimensions.push_back({letter});
  }
  return dimensions;
}

void add_channels(StoredImage& image, const Path& path, const zarr::Node& group) {
  const Json& ome = ome_attributes(group);
  image.label = is_label_image(path, group);
  image.image_label = ome["image-label"];
  image.omero = ome["omero"];
  bool named = false;
  for (const Json& channel : image.omero["channels"].items()) {
    named = named || channel["label"].is_string();
    image.channel_names.push_back(channel["label"].string_or(""));
  }
  if (!named) image.channel_names.clear();
}

/// A level that is opened by its own path still has the geometry that its image gives it.
void adopt_geometry(const Path& path, StoredImage& image) {
  const Path own = std::filesystem::absolute(path).lexically_normal();
  try {
    const auto parent = zarr::read_node(*open_folder_store(own.parent_path()), "");
    const auto multiscale = parent ? parse_multiscale(*parent) : std::nullopt;
    if (!parent || !multiscale) return;
    for (const Dataset& dataset : multiscale->datasets) {
      if (dataset.path != own.filename().native()) continue;
      image.dimensions = multiscale->dimensions(dataset, image.dimensions.size());
      add_channels(image, own.parent_path(), *parent);
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // The array is sound, and this is the way to its voxels when the image's metadata is not.
  }
}

StoredImage open_plain_array(const Path& path, zarr::Node node) {
  zarr::Array array = zarr::parse_array(open_folder_store(path), "", std::move(node));
  if (array.dimensions == 0)
    fail(ErrorKind::unsupported, "the array is a single value, with no axes.");
  StoredImage image{"zarr", describe_storage(array), nullptr, named_dimensions(array)};
  image.zarr_folder = path;
  image.quantiles = read_quantiles(array.node.attributes);
  image.source = zarr::make_source(std::move(array));
  adopt_geometry(path, image);
  return image;
}

/// Before version 0.4 no scales are stored, but a coarser level must still say how much coarser.
void infer_scales(std::vector<StoredLevel>& levels) {
  for (std::size_t k = 1; k < levels.size(); ++k) {
    const StoredLevel& finer = levels[k - 1];
    if (levels[k].shape.size() != finer.shape.size()) continue;
    for (std::size_t i = 0; i < finer.shape.size(); ++i) {
      const double ratio = static_cast<double>(finer.shape[i]) /
                           static_cast<double>(std::max<Index>(levels[k].shape[i], 1));
      const double scale = finer.dimensions[i].scale.value_or(1) * std::max(1.0, std::round(ratio));
      if (!levels[k].dimensions[i].scale && scale != 1) levels[k].dimensions[i].scale = scale;
    }
  }
}

StoredImage open_level(const ImageGroup& group, int level) {
  const Multiscale& multiscale = group.multiscale;
  if (level >= std::ssize(multiscale.datasets)) {
    fail(ErrorKind::mismatch, "there is no level {}: the image has {}, counted from 0.", level,
         counted(std::ssize(multiscale.datasets), "level"));
  }
  const StorePtr store = open_folder_store(group.path);
  StoredImage image{.format = "ome-zarr", .notes = group.notes};
  for (int k = 0; k < std::ssize(multiscale.datasets); ++k) {
    const Dataset& dataset = multiscale.datasets[k];
    try {
      zarr::Array array = zarr::open_array(store, dataset.path);
      if (array.dimensions == 0) fail(ErrorKind::corrupt, "level '{}' has no axes.", dataset.path);
      image.levels.push_back(
          {dataset.path, array.own(array.shape), multiscale.dimensions(dataset, array.dimensions)});
      if (k != level) continue;
      image.details = fmt::format("OME-Zarr{}{}; {}", multiscale.version.empty() ? "" : " ",
                                  multiscale.version, describe_storage(array));
      image.source = zarr::make_source(std::move(array));
    } catch (const Error& error) {
      if (k == level) throw;
      image.levels.push_back({dataset.path, {}, {}});
      image.notes.push_back(fmt::format("level {} cannot be read: {}", k, error.what()));
    }
  }
  infer_scales(image.levels);
  image.dimensions = image.levels[level].dimensions;
  add_channels(image, group.path, group.node);
  image.angles = read_angles(group.node.attributes);
  if (level == 0) {
    image.zarr_folder = group.path;
    image.quantiles = read_quantiles(group.node.attributes);
  }
  image.has_labels = !store->list("labels").empty();
  return image;
}

[[noreturn]] void refuse_group(const Path& path, const Json& ome) {
  const auto first_path = [](const Json& list) {
    return list.items().empty() ? ""
                                : list.items()[0].string_or(list.items()[0]["path"].string_or(""));
  };
  if (!ome["plate"].is_null()) {
    fail(ErrorKind::unsupported, "this is a plate. Name one of its images, such as {}/0.",
         (path / first_path(ome["plate"]["wells"])).native());
  }
  std::vector<std::string> members;
  for (const std::string& name : list_folder(path)) {
    if (is_folder(path / name)) members.push_back(name);
  }
  std::ranges::sort(members, natural_less);
  if (members.empty()) fail(ErrorKind::unsupported, "this Zarr group is no image, and is empty.");
  fail(ErrorKind::unsupported,
       "this Zarr group is no image. Name an image or array in it, such as {}.",
       (path / members[0]).native());
}

}  // namespace

bool is_label_image(const Path& path, const zarr::Node& group) {
  if (!ome_attributes(group)["image-label"].is_null()) return true;
  for (const zarr::Ancestor& ancestor : zarr::ancestors_of(path)) {
    const Json::Array& listed = ome_attributes(ancestor.node)["labels"].items();
    if (std::ranges::count(listed, Json(ancestor.key)) > 0) return true;
  }
  return false;
}

ImageGroup find_image(const Path& path, zarr::Node group) {
  if (auto multiscale = parse_multiscale(group)) {
    return {path, std::move(group), std::move(*multiscale), {}};
  }
  const Json& ome = ome_attributes(std::as_const(group));
  if (!ome["bioformats2raw.layout"].is_null() && ome["plate"].is_null()) {
    const StorePtr store = open_folder_store(path);
    auto first = zarr::read_node(*store, "0");
    if (auto multiscale = first ? parse_multiscale(*first) : std::nullopt; multiscale && first) {
      ImageGroup image{path / "0", std::move(*first), std::move(*multiscale), {}};
      if (zarr::read_node(*store, "1")) {
        image.notes.push_back(fmt::format("this is the first of several images. The next is {}.",
                                          (path / "1").native()));
      }
      return image;
    }
  }
  refuse_group(path, ome);
}

StoredImage open_zarr(const Path& path, zarr::Node node, int level) {
  if (node.is_array) return open_plain_array(path, std::move(node));
  return open_level(find_image(path, std::move(node)), level);
}

}  // namespace voxmill

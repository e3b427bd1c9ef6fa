#include "tasks/validate/hierarchy.h"

#include <set>

#include "formats/ome_zarr/collection.h"
#include "formats/ome_zarr/image.h"
#include "pyramid/reduction.h"
#include "store/zip.h"
#include "tasks/validate/attributes.h"
#include "zarr/array.h"

namespace voxmill::validation {
namespace {

void check_level(const Info& finer, const Info& level, bool has_scales, const Remarks& remarks) {
  if (level.dtype != finer.dtype)
    remarks.warn("it is {}, but the level before is {}.", dtype_name(level.dtype),
                 dtype_name(finer.dtype));
  for (int axis = 0; axis < rank; ++axis) {
    if (level.shape[axis] > finer.shape[axis]) {
      remarks.error("the shapes must decrease, but it is {} after {}.", level.format(level.shape),
                    finer.format(finer.shape));
      return;
    }
  }
  if (!can_follow(finer.shape, level.shape))
    remarks.warn("it has fewer times or channels than the level before.");
  for (const int axis : spatial_axes) {
    const double size = std::abs(level.axes[axis].scale);
    const double own = size * static_cast<double>(level.shape[axis]);
    const double before = std::abs(finer.axes[axis].scale) * static_cast<double>(finer.shape[axis]);
    if (!has_scales || std::abs(own - before) <= size * 1.001 + 1e-4 * before) continue;
    remarks.warn("by its scale it is {:.6g} long in {}, but the level before is {:.6g}.", own,
                 axis_names[axis], before);
    return;
  }
}

class Walk {
 public:
  Walk(const Path& path, Validation& result)
      : path_(path), store_(open_store(path)), result_(result) {}

  void check_root(const zarr::Node& root) {
    const Remarks remarks(result_, "");
    format_ = root.format;
    const Json& ome = ome_attributes(root);
    if (root.is_array) {
      remarks.error(
          "this is a plain Zarr array, and OME-Zarr is a group. Name the image above it.");
    } else if (!ome["multiscales"].is_null()) {
      check_image(remarks, nullptr);
    } else if (!check_attributes(root.attributes, format_, remarks)) {
      remarks.error(
          "this Zarr group has no OME-Zarr metadata: it is no image, plate, well or series.");
    } else if (!ome["image-label"].is_null()) {
      remarks.error("multiscales is missing.");
    } else if (!ome["labels"].is_null()) {
      remarks.attempt([&] {
        for (const Json& key : ome["labels"].items())
          check_image(remarks.at(parse_key(key, "label")), nullptr);
      });
    } else {
      remarks.attempt([&] { check_collection(remarks); });
    }
  }

  SoundImages sound;

 private:
  void check_collection(const Remarks& remarks) {
    const auto collection = find_collection(path_);
    if (!collection) fail(ErrorKind::unsupported, "what this group holds is not read.");
    const Json::Array& acquisitions =
        ome_attributes(collection->groups[0].node)["plate"]["acquisitions"].items();
    std::set<std::string> ids;
    for (const Json& entry : acquisitions) ids.insert(entry["id"].dump());
    for (const auto& [key, node] : std::span(collection->groups).subspan(1)) {
      check_group(node, remarks.at(key));
      for (const Json& image : ome_attributes(node)["well"]["images"].items()) {
        if (acquisitions.size() > (image["acquisition"].is_null() ? 1 : 0) &&
            !ids.contains(image["acquisition"].dump()))
          remarks.at(key).error("the image '{}' names none of the plate's acquisitions.",
                                image["path"].string_or(""));
      }
    }
    for (const auto& [key, fault] : collection->images) {
      if (fault) {
        remarks.at(key).error("{}", *fault);
      } else {
        check_image(remarks.at(key), nullptr);
      }
    }
  }

  void check_group(const zarr::Node& node, const Remarks& remarks) const {
    if (node.document.is_null()) {
      remarks.warn("the folder is no Zarr group, so some readers miss what is in it.");
    } else if (node.format != format_) {
      remarks.error("it is in Zarr v{}, but the whole is in v{}.", node.format, format_);
    }
    check_attributes(node.attributes, node.document.is_null() ? 0 : node.format, remarks);
  }

  std::optional<Info> check_array(const ImageGroup& image, std::size_t k,
                                  const Remarks& remarks) const {
    std::optional<Info> info;
    remarks.attempt([&] {
      const zarr::Array array = zarr::open_array(store_, remarks.key());
      info = level_info(image, k);
      if (array.node.format != image.node.format)
        remarks.error("it is in Zarr v{}, but its image is in v{}.", array.node.format,
                      image.node.format);
      Json::Array names;
      for (const Json& axis : ome_attributes(image.node)["multiscales"].items()[0]["axes"].items())
        names.push_back(axis["name"]);
      const Json& own = array.node.document["dimension_names"];
      if (array.node.format == 2 || names.empty()) return;
      if (own.is_null()) {
        remarks.warn("version 0.5 demands dimension_names, and it has none.");
      } else if (own.items() != names) {
        remarks.error("its dimension_names, {}, are not the image's axes.", trim(own.dump()));
      }
    });
    return info;
  }

  void check_image(const Remarks& remarks, const ImageGroup* labelled) {
    ++result_.images;
    const Path folder = remarks.key().empty() ? path_ : path_ / remarks.key();
    const std::size_t before = remarks.error_count();
    std::optional<ImageGroup> image;
    remarks.attempt([&] {
      auto node = zarr::read_node(*store_, remarks.key());
      if (!node) fail(ErrorKind::not_found, "this image is listed, but is not there.");
      check_group(*node, remarks);
      try {
        if (auto multiscale = parse_multiscale(*node))
          image = {folder, *node, std::move(*multiscale), {}};
      } catch (const Error&) {
        if (remarks.error_count() == before) throw;  // otherwise that has been said better
        return;
      }
      if (!image)
        fail(ErrorKind::corrupt, "this is listed as an image, but multiscales is missing.");
    });
    if (!image) return;
    check_arrays(*image, remarks, labelled);
    if (labelled != nullptr) return;
    const Remarks labels = remarks.at(join_key(remarks.key(), "labels"));
    labels.attempt([&] {
      if (const auto node = zarr::read_node(*store_, labels.key())) check_group(*node, labels);
      for (const std::string& name : list_labels(folder))
        check_image(labels.at(join_key(labels.key(), name)), &*image);
    });
  }

  void check_arrays(const ImageGroup& image, const Remarks& remarks, const ImageGroup* labelled) {
    const std::vector<Dataset>& datasets = image.multiscale.datasets;
    const std::size_t before = remarks.error_count();
    std::optional<Info> finer;
    Index bytes = 0;
    bool follows = true;
    for (std::size_t k = 0; k < datasets.size(); ++k) {
      const Remarks own = remarks.at(join_key(remarks.key(), datasets[k].path));
      const std::optional<Info> level = check_array(image, k, own);
      if (level && finer) check_level(*finer, *level, !datasets[k].transform.scale.empty(), own);
      follows = follows && level && (!finer || can_follow(finer->shape, level->shape));
      finer = level;
      if (!level) continue;
      bytes += level->byte_count();
      if (!is_integer(level->dtype) &&
          (labelled != nullptr || is_label_image(image.path, image.node)))
        own.error("labels must be integers, not {}.", dtype_name(level->dtype));
      const Json& channels = ome_attributes(image.node)["omero"]["channels"];
      if (k == 0 && channels.is_array() && std::ssize(channels.items()) != level->shape[axis_c])
        remarks.warn("omero has {}, but the image has {}.",
                     counted(std::ssize(channels.items()), "channel"), level->shape[axis_c]);
    }
    if (labelled != nullptr && labelled->multiscale.datasets.size() != datasets.size()) {
      remarks.warn("labels should have as many levels as their image, {}, and these have {}.",
                   labelled->multiscale.datasets.size(), datasets.size());
    }
    if (!follows || remarks.error_count() > before) return;
    sound.keys.push_back(remarks.key());
    sound.sizes.push_back(bytes);
  }

  Path path_;
  StorePtr store_;
  Validation& result_;
  int format_ = 3;
};

}  // namespace

SoundImages check_hierarchy(const Path& path, Validation& result) {
  Walk walk(path, result);
  Remarks(result, "").attempt([&] {
    const auto node = zarr::read_node(*open_store(path), "");
    if (!node) fail(ErrorKind::corrupt, "there is no Zarr metadata here.");
    walk.check_root(*node);
  });
  return std::move(walk.sound);
}

void check_document(const Path& path, Validation& result) {
  const Remarks remarks(result, "");
  remarks.attempt([&] {
    const Json document = Json::parse(
        open_folder_store(parent_folder(path))->get_text(path.filename().native()).value_or(""));
    document.object("the document");
    const bool whole = document["zarr_format"] == Json(3);
    const int format = whole ? 3 : path.filename() == ".zattrs" ? 2 : 0;
    if (!check_attributes(whole ? document["attributes"] : document, format, remarks))
      remarks.error("the document has no OME-Zarr metadata.");
  });
}

}  // namespace voxmill::validation

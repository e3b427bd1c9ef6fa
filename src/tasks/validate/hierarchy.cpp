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

void check_level_geometry(const Info& finer, const Info& level, bool has_scales,
                          const Findings& findings) {
  if (level.dtype != finer.dtype)
    findings.warn("other_dtype", "it is {}, but the level before is {}.", dtype_name(level.dtype),
                  dtype_name(finer.dtype));
  for (int axis = 0; axis < rank; ++axis) {
    if (level.shape[axis] > finer.shape[axis]) {
      findings.error("growing_shape", "the shapes must decrease, but it is {} after {}.",
                     level.format(level.shape), finer.format(finer.shape));
      return;
    }
  }
  if (!can_follow(finer.shape, level.shape))
    findings.warn("fewer_times_or_channels",
                  "it has fewer times or channels than the level before.");
  for (const int axis : spatial_axes) {
    const double size = std::abs(level.axes[axis].scale);
    const double length = size * static_cast<double>(level.shape[axis]);
    const double before = std::abs(finer.axes[axis].scale) * static_cast<double>(finer.shape[axis]);
    if (!has_scales || std::abs(length - before) <= size * 1.001 + 1e-4 * before) continue;
    findings.warn("other_extent",
                  "by its scale it is {:.6g} long in {}, but the level before is {:.6g}.", length,
                  axis_names[axis], before);
    return;
  }
}

class HierarchyCheck {
 public:
  HierarchyCheck(const Path& path, Validation& result)
      : path_(path), store_(open_store(path)), result_(result) {}

  void check_root(const zarr::Node& root) {
    const Findings findings(result_, "");
    format_ = root.format;
    const Json& ome = ome_attributes(root);
    if (root.is_array) {
      findings.error(
          "not_ome_zarr",
          "this is a plain Zarr array, and OME-Zarr is a group. Name the image above it.");
    } else if (!ome["multiscales"].is_null()) {
      check_image(findings, nullptr);
    } else if (!check_attributes(root.attributes, format_, findings)) {
      findings.error(
          "not_ome_zarr",
          "this Zarr group has no OME-Zarr metadata: it is no image, plate, well or series.");
    } else if (!ome["image-label"].is_null()) {
      findings.error("missing_member", "multiscales is missing.");
    } else if (!ome["labels"].is_null()) {
      findings.catch_faults([&] {
        for (const Json& key : ome["labels"].items())
          check_image(findings.at(parse_key(key, "label")), nullptr);
      });
    } else {
      findings.catch_faults([&] { check_collection(findings); });
    }
  }

  ReadableImages readable;

 private:
  void check_collection(const Findings& findings) {
    const auto collection = find_collection(path_);
    if (!collection) fail(ErrorKind::unsupported, "what this group holds is not read.");
    const Json::Array& acquisitions =
        ome_attributes(collection->groups[0].node)["plate"]["acquisitions"].items();
    std::set<std::string> ids;
    for (const Json& entry : acquisitions) ids.insert(entry["id"].dump());
    for (const auto& [key, node] : std::span(collection->groups).subspan(1)) {
      check_group(node, findings.at(key));
      for (const Json& image : ome_attributes(node)["well"]["images"].items()) {
        if (acquisitions.size() > (image["acquisition"].is_null() ? 1 : 0) &&
            !ids.contains(image["acquisition"].dump()))
          findings.at(key).error("unknown_acquisition",
                                 "the image '{}' names none of the plate's acquisitions.",
                                 image["path"].string_or(""));
      }
    }
    for (const auto& [key, fault] : collection->images) {
      if (fault) {
        findings.at(key).error("unreadable_image", "{}", *fault);
      } else {
        check_image(findings.at(key), nullptr);
      }
    }
  }

  void check_group(const zarr::Node& node, const Findings& findings) const {
    if (node.document.is_null()) {
      findings.warn("not_a_group",
                    "the folder is no Zarr group, so some readers miss what is in it.");
    } else if (node.format != format_) {
      findings.error("wrong_zarr_version", "it is in Zarr v{}, but the whole is in v{}.",
                     node.format, format_);
    }
    check_attributes(node.attributes, node.document.is_null() ? 0 : node.format, findings);
  }

  std::optional<Info> check_array(const ImageGroup& image, std::size_t k,
                                  const Findings& findings) const {
    std::optional<Info> info;
    findings.catch_faults([&] {
      const zarr::Array array = zarr::open_array(store_, findings.key());
      info = level_info(image, k);
      if (array.node.format != image.node.format)
        findings.error("wrong_zarr_version", "it is in Zarr v{}, but its image is in v{}.",
                       array.node.format, image.node.format);
      Json::Array names;
      for (const Json& axis : ome_attributes(image.node)["multiscales"].items()[0]["axes"].items())
        names.push_back(axis["name"]);
      const Json& stated = array.node.document["dimension_names"];
      if (array.node.format == 2 || names.empty()) return;
      if (stated.is_null()) {
        findings.warn("missing_dimension_names",
                      "version 0.5 demands dimension_names, and it has none.");
      } else if (stated.items() != names) {
        findings.error("wrong_dimension_names",
                       "its dimension_names, {}, are not the image's axes.", trim(stated.dump()));
      }
    });
    return info;
  }

  /// `parent_image` is the image that this one labels, or null.
  void check_image(const Findings& findings, const ImageGroup* parent_image) {
    ++result_.images;
    const Path folder = findings.key().empty() ? path_ : path_ / findings.key();
    const std::size_t before = findings.error_count();
    std::optional<ImageGroup> image;
    findings.catch_faults([&] {
      auto node = zarr::read_node(*store_, findings.key());
      if (!node) fail(ErrorKind::not_found, "this image is listed, but is not there.");
      check_group(*node, findings);
      try {
        if (auto multiscale = parse_multiscale(*node))
          image = {folder, *node, std::move(*multiscale), {}};
      } catch (const Error&) {
        if (findings.error_count() == before) throw;  // or the checks above have said it better
        return;
      }
      if (!image)
        fail(ErrorKind::corrupt, "this is listed as an image, but multiscales is missing.");
    });
    if (!image) return;
    check_arrays(*image, findings, parent_image);
    if (parent_image != nullptr) return;
    const Findings labels = findings.at(join_key(findings.key(), "labels"));
    labels.catch_faults([&] {
      if (const auto node = zarr::read_node(*store_, labels.key())) check_group(*node, labels);
      for (const std::string& name : list_labels(folder))
        check_image(labels.at(join_key(labels.key(), name)), &*image);
    });
  }

  void check_arrays(const ImageGroup& image, const Findings& findings,
                    const ImageGroup* parent_image) {
    const std::vector<Dataset>& datasets = image.multiscale.datasets;
    const std::size_t before = findings.error_count();
    std::optional<Info> finer;
    Index bytes = 0;
    bool is_pyramid = true;
    for (std::size_t k = 0; k < datasets.size(); ++k) {
      const Findings of_level = findings.at(join_key(findings.key(), datasets[k].path));
      const std::optional<Info> level = check_array(image, k, of_level);
      if (level && finer)
        check_level_geometry(*finer, *level, !datasets[k].transform.scale.empty(), of_level);
      is_pyramid = is_pyramid && level && (!finer || can_follow(finer->shape, level->shape));
      finer = level;
      if (!level) continue;
      bytes += level->byte_count();
      if (!is_integer(level->dtype) &&
          (parent_image != nullptr || is_label_image(image.path, image.node)))
        of_level.error("labels_not_integers", "labels must be integers, not {}.",
                       dtype_name(level->dtype));
      const Json& channels = ome_attributes(image.node)["omero"]["channels"];
      if (k == 0 && channels.is_array() && std::ssize(channels.items()) != level->shape[axis_c])
        findings.warn("other_channel_count", "omero has {}, but the image has {}.",
                      counted(std::ssize(channels.items()), "channel"), level->shape[axis_c]);
    }
    if (parent_image != nullptr && parent_image->multiscale.datasets.size() != datasets.size()) {
      findings.warn("other_level_count",
                    "labels should have as many levels as their image, {}, and these have {}.",
                    parent_image->multiscale.datasets.size(), datasets.size());
    }
    if (!is_pyramid || findings.error_count() > before) return;
    readable.keys.push_back(findings.key());
    readable.sizes.push_back(bytes);
  }

  Path path_;
  StorePtr store_;
  Validation& result_;
  int format_ = 3;
};

}  // namespace

ReadableImages check_hierarchy(const Path& path, Validation& result) {
  HierarchyCheck walk(path, result);
  Findings(result, "").catch_faults([&] {
    const auto node = zarr::read_node(*open_store(path), "");
    if (!node) fail(ErrorKind::corrupt, "there is no Zarr metadata here.");
    walk.check_root(*node);
  });
  return std::move(walk.readable);
}

void check_document(const Path& path, Validation& result) {
  const Findings findings(result, "");
  findings.catch_faults([&] {
    const Json document = Json::parse(
        open_folder_store(parent_folder(path))->get_text(path.filename().native()).value_or(""));
    document.object("the document");
    const bool is_zarr_json = document["zarr_format"] == Json(3);
    const int format = is_zarr_json ? 3 : path.filename() == ".zattrs" ? 2 : 0;
    if (!check_attributes(is_zarr_json ? document["attributes"] : document, format, findings))
      findings.error("not_ome_zarr", "the document has no OME-Zarr metadata.");
  });
}

}  // namespace voxmill::validation

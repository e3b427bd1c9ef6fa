#pragma once

#include "zarr/node.h"

// The groups of OME-Zarr that hold images: plates, wells, bioformats2raw's series, and `labels`.

namespace voxmill {

struct Collection {
  struct Member {
    std::string key;
    /// Set if this stands for a well that cannot be read: a whole message, which names it.
    std::optional<std::string> fault;
  };
  struct Group {
    std::string key;
    zarr::Node node;
  };

  std::string kind;  ///< "plate", "well" or "series".
  Path path;
  StorePtr store;
  std::vector<Group> groups;  ///< The root first; then rows and wells, and bioformats2raw's `OME`.
  std::vector<Member> images;

  /// bioformats2raw wraps even a single image.
  bool is_one_image() const { return kind == "series" && images.size() == 1; }
  /// Takes an image out of the metadata that lists it, and a well that this leaves empty.
  void remove(const std::string& key);
};

/// Nothing if `path` is anything else.
std::optional<Collection> find_collection(const Path& given);

/// The keys of an image's label images in its group `labels`: those that are listed, whether they
/// are there or not, and then the others.
std::vector<std::string> list_labels(const Path& image);

/// Gives `to` those attributes of `from` that the specification does not have, and that it lacks.
void carry_attributes(const zarr::Node& from, zarr::Node& to);

/// A group that is no image, with its attributes as OME-Zarr `version` has them.
zarr::Node in_version(const zarr::Node& group, std::string_view version);

}  // namespace voxmill

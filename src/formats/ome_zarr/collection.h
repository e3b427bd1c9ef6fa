#pragma once

#include "zarr/node.h"

// Plates, wells, bioformats2raw's series and `labels` are the groups of OME-Zarr that hold images.

namespace voxmill {

struct Collection {
  struct Member {
    std::string key;
    /// If the member is a well that cannot be read, this is the error's message, which names it.
    std::optional<std::string> fault;
  };
  struct Group {
    std::string key;
    zarr::Node node;
  };

  std::string kind;  ///< "plate", "well" or "series".
  Path path;
  StorePtr store;
  /// The root comes first. The rows and wells, and bioformats2raw's `OME`, follow.
  std::vector<Group> groups;
  std::vector<Member> images;

  /// bioformats2raw wraps even a single image.
  bool is_one_image() const { return kind == "series" && images.size() == 1; }
  /// Takes an image out of the metadata that lists it, and a well that this leaves empty.
  void remove(const std::string& key);
};

/// Returns nothing if `path` is no plate, well or series.
std::optional<Collection> find_collection(const Path& given);

/// Returns the keys of an image's label images in its group `labels`. Those that the group lists
/// come first, whether they exist or not.
std::vector<std::string> list_labels(const Path& image);

/// Copies the attributes that OME-Zarr does not define, unless `to` has them already.
void copy_unknown_attributes(const zarr::Node& from, zarr::Node& to);

/// Returns a group that is no image, with its attributes rewritten for that version of OME-Zarr.
zarr::Node in_version(const zarr::Node& group, std::string_view version);

}  // namespace voxmill

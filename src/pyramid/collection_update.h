#pragma once

#include <mutex>

#include "formats/ome_zarr/collection.h"
#include "voxmill/options.h"

namespace voxmill {

/// What the images of a plate, a well or a series share while they get new levels side by side.
class CollectionUpdate {
 public:
  /// The collection must outlive this.
  explicit CollectionUpdate(const Collection& collection) : collection_(collection) {}

  /// Calls `work`, which publishes the images. However that ends, consolidated metadata is true
  /// afterwards, also where a killed run had set it aside.
  Report run(const std::function<Report()>& work);
  /// Calls `action`, which changes the image at `image`, while no other image changes. It is told
  /// in how many groups above that it must keep consolidated metadata up to date. That of the
  /// collection's own group, and of those above, is set aside until `run` ends.
  void publish(const Path& image, const std::function<void(std::size_t)>& action);

 private:
  void end() const;

  const Collection& collection_;
  std::mutex mutex_;
  bool has_begun_ = false;
  Index count_ = 0;
};

/// Changes with the voxels that the levels of an image and of its labels are made from.
std::string stamp_bases(const Path& image, int from_level);
/// Changes with the levels that an image and its labels list.
std::string stamp_levels(const Path& image);

}  // namespace voxmill

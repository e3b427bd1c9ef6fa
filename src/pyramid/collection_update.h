#pragma once

#include <mutex>

#include "formats/ome_zarr/collection.h"
#include "voxmill/options.h"

namespace voxmill {

/// Keeps the consolidated metadata of a plate, a well or a series true while its images get new
/// levels in parallel.
class CollectionUpdate {
 public:
  /// The collection must outlive this.
  explicit CollectionUpdate(const Collection& collection) : collection_(collection) {}

  /// Calls `work`, which publishes the images. However that ends, the consolidated metadata is up
  /// to date afterwards, even if a killed run had set it aside.
  Report run(const std::function<Report()>& work);
  /// Calls `action`, which changes the image at `image`, while no other image changes. Its argument
  /// is the number of groups above the image whose consolidated metadata it must update. The
  /// metadata of the collection's own group, and of those above, is set aside until `run` ends.
  void publish(const Path& image, const std::function<void(std::size_t)>& action);

 private:
  void end() const;

  const Collection& collection_;
  std::mutex mutex_;
  bool has_begun_ = false;
  Index count_ = 0;
};

/// Returns a digest that changes with the voxels that the levels of an image and of its labels are
/// made from.
std::string stamp_bases(const Path& image, int from_level);
/// Returns a digest that changes with the levels that an image and its labels list.
std::string stamp_levels(const Path& image);

}  // namespace voxmill

#pragma once

#include "pyramid/revision.h"
#include "store/staging.h"

namespace voxmill {

/// An image or a label image, and what its levels are to become.
struct RevisedImage {
  ImageGroup image;
  Revision revision;
  std::string key;  ///< Its path within the image that the user named.

  Index count() const { return static_cast<Index>(revision.kept + revision.levels.size()); }
  bool is_idle() const {
    return revision.levels.empty() && revision.dropped.empty() &&
           count() == std::ssize(image.multiscale.datasets);
  }
};

/// Reads the image's metadata again, as others may have added attributes during a long run. Throws
/// if they have changed the levels.
void read_again(ImageGroup& image);

/// Moves the staged levels into the image and lists them there. The image is valid at every moment.
/// Consolidated metadata is updated in at most `groups_above` groups above the image that the user
/// named.
void publish_levels(const RevisedImage& revised, Staging& staging, std::size_t groups_above);

}  // namespace voxmill

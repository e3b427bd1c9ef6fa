#pragma once

#include "pyramid/revision.h"
#include "store/staging.h"

namespace voxmill {

/// An image or a label image, and what its levels are to become.
struct RevisedImage {
  ImageGroup image;
  Revision revision;
  std::string key;  ///< From the image that was named.

  Index count() const { return static_cast<Index>(revision.kept + revision.levels.size()); }
  bool is_idle() const {
    return revision.levels.empty() && revision.dropped.empty() &&
           count() == std::ssize(image.multiscale.datasets);
  }
};

/// The run may have taken hours, in which others have added attributes. Throws if they have
/// changed the levels.
void read_again(ImageGroup& image);

/// Moves the staged levels into the image, which is valid at every moment, and lists them.
/// Consolidated metadata follows in at most so many groups above the image that was named.
void publish_levels(const RevisedImage& revised, Staging& staging, std::size_t groups_above);

}  // namespace voxmill

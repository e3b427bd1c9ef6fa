#pragma once

#include "base/file.h"
#include "voxmill/inspect.h"

namespace voxmill::validation {

/// The images whose arrays agree with their metadata, so that their voxels can be checked.
struct ReadableImages {
  std::vector<std::string> keys;
  std::vector<Index> sizes;  ///< The bytes of each image, over all its levels.
};

/// Walks through plates, wells, images and labels, and checks the arrays against their metadata.
ReadableImages check_hierarchy(const Path& path, Validation& result);

/// Checks a JSON file of a group's attributes, or its zarr.json.
void check_document(const Path& path, Validation& result);

}  // namespace voxmill::validation

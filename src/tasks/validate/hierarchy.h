#pragma once

#include "base/file.h"
#include "voxmill/inspect.h"

namespace voxmill::validation {

/// Those whose voxels can be checked.
struct SoundImages {
  std::vector<std::string> keys;
  std::vector<Index> sizes;  ///< In bytes, of all levels.
};

/// Walks through plates, wells, images and labels, and checks the arrays against their metadata.
SoundImages check_hierarchy(const Path& path, Validation& result);

/// Checks a JSON file of a group's attributes, or its zarr.json.
void check_document(const Path& path, Validation& result);

}  // namespace voxmill::validation

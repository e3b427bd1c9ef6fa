#pragma once

#include "zarr/node.h"

// Arrays of strings: UTF-32 or bytes of a fixed length, and UTF-8 or bytes of any.

namespace voxmill::zarr {

struct Strings {
  std::vector<Index> shape;
  std::vector<std::string> values;  ///< In C order. Text is UTF-8.
  bool is_text = true;
  Index width = 0;  ///< In characters, if it is fixed.
};

bool holds_strings(const Node& array);
Strings read_strings(const StorePtr& store, const std::string& key, Node array);

/// Makes a new array's metadata that of strings of a fixed length.
void make_strings(Node& array, bool is_text, Index width);

}  // namespace voxmill::zarr

#pragma once

#include "zarr/array.h"

// Arrays of strings hold UTF-32 or bytes of a fixed length, or UTF-8 or bytes of any length.

namespace voxmill::zarr {

struct Strings {
  std::vector<Index> shape;
  std::vector<std::string> values;  ///< The values are in C order, and text is UTF-8.
  bool is_text = true;
  Index width = 0;  ///< The strings' length in characters if that is fixed, and otherwise 0.
};

bool holds_strings(const Node& array);
/// Before anything is read, `admit` gets the array's grid and the least bytes that each string
/// takes in memory. It must throw if that is too much.
Strings read_strings(const StorePtr& store, const std::string& key, Node array,
                     const std::function<void(const Array&, Index)>& admit);

/// Changes a new array's metadata to that of strings of a fixed length.
void make_strings(Node& array, bool is_text, Index width);

}  // namespace voxmill::zarr

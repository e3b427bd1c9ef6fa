#pragma once

#include "formats/address.h"

// nabu and tomoscan keep reduced flats and darks in HDF5 files, as ENTRY/flats/POSITION.

namespace voxmill {

struct ReducedFrame {
  std::string path;  ///< The path of the dataset within the file.
  Index position = 0;
  std::optional<double> current;   ///< The unit is amperes, unless the scan stated none.
  std::optional<double> exposure;  ///< The unit is seconds.
};

/// Returns the frames of the group named `kind` at or below the address, sorted by position. Any
/// other input has none. Throws, with a list, if there are several such groups.
std::vector<ReducedFrame> find_reduced_frames(const Address& address, std::string_view kind);

}  // namespace voxmill

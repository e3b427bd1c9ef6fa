#pragma once

#include "formats/address.h"

// The files in which nabu and tomoscan keep reduced flats and darks: ENTRY/flats/POSITION.

namespace voxmill {

struct ReducedFrame {
  std::string path;  ///< Within the file.
  Index position = 0;
  std::optional<double> current;   ///< Amperes, unless the scan had no unit for it.
  std::optional<double> exposure;  ///< Seconds.
};

/// Those of the group named `kind` at or below the address, by position. None for any other input.
/// Throws, with a list, if there are several such groups.
std::vector<ReducedFrame> find_reduced_frames(const Address& address, std::string_view kind);

}  // namespace voxmill

#pragma once

#include "formats/hdf5/members.h"
#include "formats/stored_image.h"

// Finding a tomography scan in an HDF5 file: NXtomo, NeXus as beamlines write it, Data Exchange.

namespace voxmill {

struct FoundScan {
  std::string data;  ///< The path of the frames.
  ScanRecord record;
  Dimension y{'y'};
  Dimension x{'x'};
  std::vector<Remark> notes;
};

/// The scan at or below `inner`. Throws, with a list, if there are several.
std::optional<FoundScan> find_scan(const std::vector<Member>& members, const std::string& inner);

/// As the dataset states it; or empty.
std::string units_of(const hdf5::Object& object);

/// From a dataset's `units`: what makes its values degrees, or milliamperes. Throws for a unit that
/// is no angle; currents count only in ratios, so any will do.
double to_degrees(const hdf5::Object& angles);
double to_milliamperes(const hdf5::Object& currents);

}  // namespace voxmill

#pragma once

#include "formats/hdf5/members.h"
#include "formats/stored_image.h"

// These functions find a tomography scan in an HDF5 file: NXtomo, NeXus as beamlines write it, or
// Data Exchange.

namespace voxmill {

struct FoundScan {
  std::string data;  ///< The path of the frames.
  ScanRecord record;
  Dimension y{'y'};
  Dimension x{'x'};
  std::vector<Remark> notes;
};

/// Returns the scan at or below `inner`. Throws, with a list, if there are several.
std::optional<FoundScan> find_scan(const std::vector<Member>& members, const std::string& inner);

/// Returns the unit as the dataset states it, or an empty string.
std::string units_of(const hdf5::Object& object);

/// These return the factor that turns a dataset's values into degrees or milliamperes. A unit that
/// is no angle is an error. Currents count only in ratios, so any unit will do for them.
double to_degrees(const hdf5::Object& angles);
double to_milliamperes(const hdf5::Object& currents);

}  // namespace voxmill

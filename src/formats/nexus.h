#pragma once

#include "formats/stored_image.h"
#include "hdf5/object.h"

// Finding a tomography scan in an HDF5 file: NXtomo, NeXus as beamlines write it, Data Exchange.

namespace voxmill {

/// A group or dataset, by the path that led to it.
struct Member {
  std::string path;
  std::optional<hdf5::Object> object;  ///< Nothing if the link dangles.
  std::string problem;                 ///< Then, why.
  std::string nexus_class;

  std::string_view name() const { return std::string_view(path).substr(path.rfind('/') + 1); }
  std::string parent() const { return path.substr(0, path.rfind('/')); }
};

/// The members of a file's groups, down to a depth that no layout exceeds.
std::vector<Member> list_members(const hdf5::Object& root);

struct FoundScan {
  std::string data;  ///< The path of the frames.
  ScanRecord record;
  Dimension y{'y'};
  Dimension x{'x'};
  std::vector<std::string> notes;
};

/// The scan at or below `inner`. Throws, with a list, if there are several.
std::optional<FoundScan> find_scan(const std::vector<Member>& members, const std::string& inner);

/// From a dataset's `units`: what makes its values degrees, or milliamperes. Throws for a unit that
/// is no angle; currents count only in ratios, so any will do.
double to_degrees(const hdf5::Object& angles);
double to_milliamperes(const hdf5::Object& currents);

/// Whether `path` is `group` or lies below it.
bool is_below(std::string_view path, std::string_view group);

}  // namespace voxmill

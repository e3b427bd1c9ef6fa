#pragma once

#include <map>
#include <set>

#include "formats/stored_image.h"

// BigDataViewer's XML, whose root is SpimData. A setup is one channel of one angle, tile and
// illumination; a view is a setup at one time. Lists of three numbers are x, y and z.

namespace voxmill {

/// Three rows of four numbers, which map a voxel's x, y, z and 1 to the world.
using SpimAffine = std::array<double, 12>;

struct SpimSetup {
  Index id = 0;
  std::string name;
  std::vector<double> size;        ///< It is empty if the file does not state it.
  std::vector<double> voxel_size;  ///< It has three positive numbers, or none.
  std::string unit;
  /// The id of its channel, angle, tile and so on, by the name of that attribute.
  std::map<std::string, Index> attributes;
};

struct SpimData {
  std::string loader;  ///< The format of the voxels, such as "bdv.hdf5". It may be empty.
  Path hdf5_file;      ///< It is empty unless the loader names one.
  std::vector<SpimSetup> setups;
  std::vector<Index> times;  ///< It is empty if the file does not list them.
  /// The names of the attributes' values, by the attribute and the id.
  std::map<std::pair<std::string, Index>, std::string> names;
  /// The transforms of each time and setup. The last one is applied first.
  std::map<std::pair<Index, Index>, std::vector<SpimAffine>> registrations;
  std::set<std::pair<Index, Index>> missing;  ///< Each is a time and a setup.
};

/// Whether a file that begins so is such XML.
bool is_spim_data(std::string_view start);

SpimData read_spim_data(const Path& file);

}  // namespace voxmill
